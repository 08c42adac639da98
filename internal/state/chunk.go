package state

import (
	"brine/internal/value"
)

// Chunk is one call of a state function: Salt's low data.
type Chunk struct {
	State, Fun string
	ID, Name   string
	SLS, Env   string
	// Low holds all of the above and the arguments, as state.show_lowstate prints them.
	Low *value.Dict

	// position counts from one within "names", and is zero elsewhere.
	position int
}

// NewChunk reads low data.
func NewChunk(low *value.Dict) *Chunk {
	return &Chunk{
		State: low.Text("state"), Fun: low.Text("fun"), ID: value.Str(low.Get("__id__")), Name: value.Str(low.Get("name")),
		SLS: low.Text(slsKey), Env: low.Text(envKey), Low: low,
	}
}

// Tag is the chunk's key in a run's results.
func (c *Chunk) Tag() string { return c.State + "_|-" + c.ID + "_|-" + c.Name + "_|-" + c.Fun }

// Function is the state function's full name, such as "file.managed".
func (c *Chunk) Function() string { return c.State + "." + c.Fun }

// chunksOf lists the chunks of verified high data, in the order written.
func chunksOf(high *value.Dict) []*Chunk {
	chunks := make([]*Chunk, 0, high.Len())
	for id, body := range bodies(high) {
		for kind, decl := range declarations(body) {
			low, names := lowData(id, kind, body, decl)
			if len(names) == 0 {
				chunks = append(chunks, NewChunk(low))
			}
			for i, entry := range names {
				chunk := NewChunk(named(low, entry))
				chunk.position = i + 1
				chunks = append(chunks, chunk)
			}
		}
	}
	return chunks
}

func lowData(id, kind string, body *value.Dict, decl *value.List) (low *value.Dict, names []any) {
	low = value.NewDict(decl.Len() + 6)
	low.Set("state", kind)
	low.Set("name", id)
	for _, key := range []string{slsKey, envKey, includedKey} {
		if v, ok := body.Lookup(key); ok {
			low.Set(key, v)
		}
	}
	low.Set("__id__", id)
	var fun string
	for _, item := range decl.Items() {
		if text, ok := item.(string); ok {
			fun = text
		}
		args, _ := item.(*value.Dict)
		for key, val := range args.All() {
			switch _, isText := val.(string); {
			case key == "names":
				names = append(names, args.List(key).Items()...)
			case key == "state", key == "name" && !isText:
			default:
				low.Set(key, val)
			}
		}
	}
	low.Set("fun", fun)
	return low, names
}

// named is low data for one entry of "names", which may bring arguments of its own.
func named(shared *value.Dict, entry any) *value.Dict {
	low := value.Clone(shared)
	name, own, hasOwn := argument(entry)
	if !hasOwn {
		low.Set("name", entry)
		return low
	}
	low.Set("name", name)
	items, _ := own.(*value.List)
	for _, item := range items.Items() {
		args, _ := item.(*value.Dict)
		low.Update(args)
	}
	return low
}
