package state

import (
	"cmp"
	"container/heap"
	"fmt"
	"math"
	"slices"
	"strings"

	"brine/internal/value"
)

// rank decides which of the nodes that are free to run goes first.
type rank struct {
	// pulled is the least of the node's order and those of the states that need it.
	pulled, order float64
	// waiting counts the needs that are not yet placed.
	waiting int
}

// lastOrder is how far "order: last" lies past every numbered state.
const lastOrder = 1_000_000

// sort puts the nodes in running order: by requisites, then by order, then by name.
func (g *Graph) sort() error {
	g.rankNodes()
	var free queue
	for _, n := range g.nodes {
		if n.waiting = len(n.needs); n.waiting == 0 {
			free = append(free, n)
		}
	}
	heap.Init(&free)
	sorted := make([]*node, 0, len(g.nodes))
	for len(free) > 0 {
		n := heap.Pop(&free).(*node)
		sorted = append(sorted, n)
		for _, e := range n.feeds {
			if e.other.waiting--; e.other.waiting == 0 {
				heap.Push(&free, e.other)
			}
		}
	}
	if len(sorted) < len(g.nodes) {
		return Problems{"Recursive requisites were found: " + g.describeCycle()}
	}
	g.nodes = sorted
	for _, n := range sorted {
		if n.forecastOf == nil {
			g.Chunks = append(g.Chunks, n.chunk)
		}
	}
	return nil
}

func (g *Graph) rankNodes() {
	ceiling := int64(1)
	for _, n := range g.nodes {
		if order := n.chunk.Low.Int("order"); order >= ceiling {
			ceiling = order + 100
		}
	}
	declared := make([]float64, len(g.nodes))
	for i, n := range g.nodes {
		declared[i] = declaredOrder(n.chunk, ceiling)
	}
	for i, n := range g.nodes {
		if n.order = declared[i] + float64(n.chunk.position)/10000; n.order < 0 {
			n.order += float64(ceiling + lastOrder)
		}
		if n.order == math.Trunc(n.order) {
			n.chunk.Low.Set("order", int64(n.order))
		} else {
			n.chunk.Low.Set("order", n.order)
		}
		// As in Salt, an edge counts only if no edge before it is of a weightier kind.
		n.pulled = n.order
		var weightiest requisite
		for _, e := range n.feeds {
			if e.kind >= weightiest {
				weightiest, n.pulled = e.kind, min(n.pulled, declared[e.other.index])
			}
		}
	}
}

func declaredOrder(c *Chunk, ceiling int64) float64 {
	switch order := c.Low.Get("order").(type) {
	case int64:
		return float64(order)
	case float64:
		return order
	case bool: // a number to Python
		if order {
			return 1
		}
		return 0
	case string:
		switch order {
		case "first":
			return 0
		case "last":
			return float64(ceiling + lastOrder)
		}
	}
	return float64(ceiling)
}

// describeCycle walks back through unplaced nodes until one repeats.
func (g *Graph) describeCycle() string {
	stuck := func(n *node) bool { return n.waiting > 0 }
	var steps []string
	seen := map[*node]int{}
	for n := g.nodes[slices.IndexFunc(g.nodes, stuck)]; ; {
		if first, again := seen[n]; again {
			return strings.Join(steps[first:], ", ")
		}
		seen[n] = len(steps)
		e := n.needs[slices.IndexFunc(n.needs, func(e edge) bool { return stuck(e.other) })]
		steps = append(steps, fmt.Sprintf("(%s, '%s', %s)", describeChunk(n.chunk), e.kind, describeChunk(e.other.chunk)))
		n = e.other
	}
}

func describeChunk(c *Chunk) string {
	described := value.DictOf("SLS", c.SLS, "ID", c.ID)
	if c.Name != c.ID {
		described.Set("NAME", c.Name)
	}
	return described.String()
}

// queue is a heap of the nodes that are free to run.
type queue []*node

func (q queue) Len() int      { return len(q) }
func (q queue) Swap(i, j int) { q[i], q[j] = q[j], q[i] }
func (q *queue) Push(n any)   { *q = append(*q, n.(*node)) }

func (q *queue) Pop() any {
	last := (*q)[len(*q)-1]
	*q = (*q)[:len(*q)-1]
	return last
}

func (q queue) Less(i, j int) bool {
	if by := cmp.Or(cmp.Compare(q[i].pulled, q[j].pulled), cmp.Compare(q[i].order, q[j].order)); by != 0 {
		return by < 0
	}
	a, b := q[i].chunk, q[j].chunk
	return cmp.Or(strings.Compare(a.State+a.Name+a.Fun, b.State+b.Name+b.Fun), strings.Compare(a.ID, b.ID)) < 0
}
