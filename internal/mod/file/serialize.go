package file

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strings"

	"brine/internal/bind"
	"brine/internal/fn"
	"brine/internal/serialize"
	"brine/internal/state"
	"brine/internal/value"
)

type serializeArgs struct {
	Name    string `salt:"name,required" doc:"The file's absolute path."`
	Dataset any    `salt:"dataset" doc:"The data."`
	Pillar  string `salt:"dataset_pillar" doc:"The pillar key that holds the data."`
	Ownership
	Mode Mode `salt:"mode"`
	writing
	Merge            bool             `salt:"merge_if_exists" doc:"Merge the data into what the file holds."`
	Serializer       string           `salt:"serializer" doc:"yaml (the default), json, toml, configparser or msgpack."`
	Formatter        string           `salt:"formatter" doc:"Another name for serializer."`
	SerializerOpts   []*value.Dict    `salt:"serializer_opts" doc:"Options of the serializer, such as indent."`
	DeserializerOpts bind.Unsupported `salt:"deserializer_opts"`
}

func (m *Module) serialize(ctx context.Context, call fn.Call, a serializeArgs) (plan state.Plan, _ error) {
	if name := expand(ctx, a.Name); !a.Create && !IsFile(name) {
		return state.Unchanged("File %s is not present and is not set for creation", name), nil
	}
	data, format, err := a.choose(call)
	if err != nil {
		return plan, err
	}
	w := &write{m: m, writing: a.writing, follow: true}
	if w.perms, err = a.perms(ctx, call, a.Mode); err != nil {
		return plan, err
	}
	if err := w.aim(ctx, a.Name); err != nil {
		return plan, err
	}
	var existing *value.Dict
	if a.Merge && w.old != nil {
		if existing, data, err = mergeInto(w.path, format, data); err != nil {
			return plan, err
		}
	}
	if existing != nil && value.Equal(existing, data) {
		if w.perms.compare(w.old) != nil {
			return w.planPermsOnly(call)
		}
		return state.Unchanged("The file %s is in the correct state", w.path), nil
	}
	if w.content, err = a.dump(format, data); err != nil {
		return plan, err
	}
	if plan, err = w.plan(call); err != nil || plan.Apply == nil {
		return plan, err
	}
	plan.Comment = "Dataset will be serialized and stored into " + w.path
	if merged, ok := data.(*value.Dict); !a.ShowChanges {
		plan.Changes = plan.Changes.Copy()
		plan.Changes.Set("diff", hiddenDiff)
	} else if ok && existing != nil && !m.opts.ObfuscateTemplates {
		plan = withDiff(plan, dictDiff(existing, merged))
	}
	return plan, nil
}

func (a serializeArgs) choose(call fn.Call) (data any, format string, _ error) {
	data = a.Dataset
	if a.Pillar != "" {
		data, _ = value.Traverse(call.Pillar, a.Pillar, "")
	}
	switch {
	case a.Serializer != "" && a.Formatter != "":
		return nil, "", errors.New("Only one of serializer and formatter are allowed")
	case value.Truth(a.Dataset) && a.Pillar != "":
		return nil, "", errors.New("Only one of 'dataset' and 'dataset_pillar' is permitted")
	case data == nil:
		return nil, "", errors.New("Neither 'dataset' nor 'dataset_pillar' was defined")
	}
	return data, strings.ToLower(cmp.Or(a.Serializer, a.Formatter, "yaml")), nil
}

func (a serializeArgs) dump(format string, data any) (*content, error) {
	var opts *value.Dict
	switch format {
	case "yaml":
		opts = value.DictOf("default_flow_style", false, "allow_unicode", a.Encoding.given())
	case "json":
		opts = value.DictOf("indent", 2, "separators", value.ListOf(",", ": "), "sort_keys", true)
	default:
		opts = value.NewDict(0)
	}
	for _, more := range a.SerializerOpts {
		opts.Update(more)
	}
	text, err := serialize.Dump(format, data, opts)
	if errors.Is(err, serialize.UnknownError(format)) {
		return nil, fmt.Errorf("The %s serializer could not be found. It either does not exist or its prerequisites are not installed.", format)
	} else if err != nil {
		return nil, fmt.Errorf("Unable to serialize the data as %s: %w", format, err)
	}
	if format != "msgpack" {
		text += "\n"
	}
	return a.encode(text)
}

func mergeInto(path, format string, data any) (existing *value.Dict, merged any, _ error) {
	text, err := ReadText(path)
	var held any
	if err == nil && strings.TrimSpace(text) != "" {
		held, err = serialize.Load(format, text)
	}
	if errors.Is(err, serialize.UnknownError(format)) {
		return nil, nil, fmt.Errorf("merge_if_exists is not supported for the %s serializer", format)
	} else if err != nil {
		return nil, nil, fmt.Errorf("Failed to deserialize existing data: %w", err)
	} else if held == nil {
		return nil, data, nil
	}
	existing, _ = held.(*value.Dict)
	over, _ := data.(*value.Dict)
	if existing == nil || over == nil {
		return nil, nil, errors.New("merge_if_exists needs a mapping in both the file and the dataset")
	}
	merged, err = value.Merge(existing, over, value.Recurse, false)
	return existing, merged, err
}

func withDiff(plan state.Plan, diff *value.Dict) state.Plan {
	apply := plan.Apply
	plan.Changes = plan.Changes.Copy()
	plan.Changes.Set("diff", diff)
	plan.Apply = func(ctx context.Context) (state.Done, error) {
		done, err := apply(ctx)
		if err == nil {
			done.Changes.Set("diff", diff)
		}
		return done, err
	}
	return plan
}

// dictDiff gives the old and new value of each leaf that a merge changed.
func dictDiff(before, after *value.Dict) *value.Dict {
	changed := value.NewDict(0)
	for key, fresh := range after.All() {
		old, had := before.Lookup(key)
		switch {
		case !had:
			changed.Set(key, value.DictOf("new", fresh, "old", "<_null_>"))
		case value.Equal(old, fresh):
		case before.Dict(key) != nil && after.Dict(key) != nil:
			changed.Set(key, dictDiff(before.Dict(key), after.Dict(key)))
		default:
			changed.Set(key, value.DictOf("new", fresh, "old", old))
		}
	}
	return changed
}
