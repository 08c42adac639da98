package state

import (
	"slices"

	"brine/internal/pattern"
	"brine/internal/top"
	"brine/internal/value"
)

// CompileOptions adjust Compile. The zero value suits data that is not run as states.
type CompileOptions struct {
	// States tells which functions answer watch; for the others it means require.
	States *Registry
	// DisabledRequisites are ignored wherever they appear.
	DisabledRequisites []string
}

// Graph is a compiled run: chunks, and the requisites between them.
type Graph struct {
	// Chunks are in the order in which they run.
	Chunks []*Chunk

	nodes []*node
	// byName finds nodes by type and ID or name; the types "id" and "sls" are there too.
	byName map[reference][]*node
	// keys lists each type's names in byName, for globs.
	keys  map[string][]string
	globs map[reference][]*node
}

// node is a step of the run: a chunk, or the forecast of one that a prereq names.
type node struct {
	chunk *Chunk
	index int
	// needs come before the node, and feeds after it.
	needs, feeds []edge
	// forecast is set on the target of a prereq, and forecastOf leads back.
	forecast, forecastOf *node
	// linked is the last edge made from this node, so that two references to it make one edge.
	linked edge
	rank
}

type edge struct {
	other *node
	kind  requisite
}

// Compile applies extend, the _in requisites and exclude to high data, which
// it changes, and orders the chunks. The error is Problems.
func Compile(high *value.Dict, opts CompileOptions) (*Graph, error) {
	e := newEditor(high)
	if e.extend(); len(e.problems) > 0 {
		return nil, e.problems
	}
	if err := Verify(high); err != nil {
		return nil, err
	}
	if e.reverse(opts.DisabledRequisites); len(e.problems) > 0 {
		return nil, e.problems
	}
	e.exclude()
	return Link(chunksOf(high), opts)
}

// Link is the second half of Compile: it resolves the requisites of chunks and orders them.
func Link(chunks []*Chunk, opts CompileOptions) (*Graph, error) {
	g := &Graph{byName: make(map[reference][]*node, 2*len(chunks)), keys: map[string][]string{}, globs: map[reference][]*node{}}
	tags := make(map[string]bool, len(chunks))
	for _, chunk := range chunks {
		if tag := chunk.Tag(); !tags[tag] {
			tags[tag] = true
			g.register(g.newNode(chunk))
		}
	}
	var problems Problems
	var ahead [][2]*node
	for _, n := range slices.Clone(g.nodes) {
		watchAsRequire(n.chunk, opts.States)
		for _, kind := range linkOrder {
			if !slices.Contains(opts.DisabledRequisites, kind.String()) {
				ahead = g.link(n, kind, ahead, &problems)
			}
		}
	}
	if len(problems) > 0 {
		return nil, problems
	}
	g.linkForecasts(ahead)
	return g, g.sort()
}

func (g *Graph) newNode(chunk *Chunk) *node {
	n := &node{chunk: chunk, index: len(g.nodes)}
	g.nodes = append(g.nodes, n)
	return n
}

func (g *Graph) register(n *node) {
	add := func(kind, name string) {
		key := reference{kind: kind, name: name}
		known := g.byName[key]
		if len(known) == 0 {
			g.keys[kind] = append(g.keys[kind], name)
		}
		if len(known) == 0 || known[len(known)-1] != n {
			g.byName[key] = append(known, n)
		}
	}
	c := n.chunk
	add(c.State, c.ID)
	add(c.State, c.Name)
	add(anyType, c.ID)
	add(anyType, c.Name)
	add("sls", c.SLS)
	for _, includer := range c.Low.List(includedKey).Strings() {
		add("sls", includer)
	}
}

// resolve returns the nodes that a reference means. A name that exists as written is not read as a glob.
func (g *Graph) resolve(ref reference) []*node {
	if exact := g.byName[ref]; len(exact) > 0 || !top.IsGlob(ref.name) {
		return exact
	}
	nodes, known := g.globs[ref]
	if !known {
		for _, name := range g.keys[ref.kind] {
			if pattern.MatchGlob(ref.name, name) {
				nodes = append(nodes, g.byName[reference{kind: ref.kind, name: name}]...)
			}
		}
		g.globs[ref] = nodes
	}
	return nodes
}

// link makes the edges of one of n's requisites. A prereq also adds (n, target) to ahead.
func (g *Graph) link(n *node, kind requisite, ahead [][2]*node, problems *Problems) [][2]*node {
	c := n.chunk
	declared := c.Low.Get(kind.String())
	if declared == nil {
		return ahead
	}
	for _, ref := range references(declared) {
		targets := g.resolve(ref)
		switch {
		case ref.notText:
			problems.addf("Requisite [%s: %s] in state [%s] in SLS [%s] must have a string as the value", kind, ref.kind, c.Name, c.SLS)
			return ahead
		case len(targets) == 0 && (ref.kind != "sls" || !top.IsGlob(ref.name)):
			problems.addf("Referenced state does not exist for requisite [%s: (%s: %s)] in state [%s] in SLS [%s]", kind, ref.kind, ref.name, c.Name, c.SLS)
			return ahead
		}
		n.needs = slices.Grow(n.needs, len(targets))
		for _, target := range targets {
			if target.linked == (edge{n, kind}) {
				continue
			}
			target.linked = edge{n, kind}
			if kind == prereq {
				ahead = append(ahead, [2]*node{n, target})
				target = g.forecastOf(target)
			}
			connect(target, n, kind)
		}
	}
	return ahead
}

func (g *Graph) forecastOf(target *node) *node {
	if target.forecast == nil {
		target.forecast = g.newNode(target.chunk)
		target.forecast.forecastOf = target
	}
	return target.forecast
}

// linkForecasts gives each forecast the requisites of its chunk, and then has
// the chunk itself wait for the states that prepare for it.
func (g *Graph) linkForecasts(ahead [][2]*node) {
	for _, n := range g.nodes {
		if n.forecastOf != nil {
			for _, e := range n.forecastOf.needs {
				connect(e.other, n, e.kind)
			}
		}
	}
	for _, pair := range ahead {
		connect(pair[0], pair[1], require)
	}
}

func connect(first, then *node, kind requisite) {
	first.feeds = append(first.feeds, edge{then, kind})
	then.needs = append(then.needs, edge{first, kind})
}

func watchAsRequire(c *Chunk, states *Registry) {
	if states == nil {
		return
	}
	for _, pair := range [][2]requisite{{watch, require}, {watchAny, requireAny}} {
		watched := c.Low.List(pair[0].String())
		if watched == nil {
			continue
		}
		if f, _ := states.Lookup(c.Function()); f.watch == nil {
			c.Low.Delete(pair[0].String())
			appendTo(c.Low, pair[1].String(), watched.Items()...)
		}
	}
}

// Low returns the chunks' low data, in order.
func (g *Graph) Low() *value.List {
	list := value.NewList(len(g.Chunks))
	for _, chunk := range g.Chunks {
		list.Append(chunk.Low)
	}
	return list
}

// Alone returns the graph of one chunk, whose requisites do not count.
func Alone(c *Chunk) *Graph {
	return &Graph{Chunks: []*Chunk{c}, nodes: []*node{{chunk: c}}, globs: map[reference][]*node{}}
}
