package value

import (
	"cmp"
	"fmt"
	"math"
	"math/big"
	"time"
)

// Equal is Python's ==.
func Equal(a, b any) bool {
	switch x := a.(type) {
	case string:
		y, ok := b.(string)
		return ok && x == y
	case *List:
		y, ok := b.(*List)
		return ok && (x == y || equalLists(x, y))
	case *Dict:
		y, ok := b.(*Dict)
		return ok && (x == y || equalDicts(x, y))
	case time.Time:
		y, ok := b.(time.Time)
		return ok && x.Equal(y)
	}
	if order, ok := compareNumbers(a, b); ok {
		return order == 0
	}
	return a == b
}

func equalLists(x, y *List) bool {
	if x.Len() != y.Len() || x.IsTuple() != y.IsTuple() {
		return false
	}
	for i, item := range x.Items() {
		if !Equal(item, y.items[i]) {
			return false
		}
	}
	return true
}

func equalDicts(x, y *Dict) bool {
	if x.Len() != y.Len() {
		return false
	}
	for key, val := range x.All() {
		if other, ok := y.Lookup(key); !ok || !Equal(val, other) {
			return false
		}
	}
	return true
}

// Compare orders two values as Python's < does, and fails where that does.
func Compare(a, b any) (int, error) {
	switch x := a.(type) {
	case string:
		if y, ok := b.(string); ok {
			return cmp.Compare(x, y), nil
		}
	case Bytes:
		if y, ok := b.(Bytes); ok {
			return cmp.Compare(x, y), nil
		}
	case time.Time:
		if y, ok := b.(time.Time); ok {
			return x.Compare(y), nil
		}
	case *List:
		if y, ok := b.(*List); ok && x.IsTuple() == y.IsTuple() {
			for i := range min(x.Len(), y.Len()) {
				if !Equal(x.items[i], y.items[i]) {
					return Compare(x.items[i], y.items[i])
				}
			}
			return cmp.Compare(x.Len(), y.Len()), nil
		}
	}
	if order, ok := compareNumbers(a, b); ok {
		return order, nil
	}
	return 0, fmt.Errorf("'<' not supported between instances of '%s' and '%s'", TypeName(a), TypeName(b))
}

// Order is Compare made total, for sorted output: unlike types go by their text.
func Order(a, b any) int {
	if order, err := Compare(a, b); err == nil {
		return order
	}
	return cmp.Compare(Str(a), Str(b))
}

func compareNumbers(a, b any) (int, bool) {
	if x, ok := a.(int64); ok {
		if y, ok := b.(int64); ok {
			return cmp.Compare(x, y), true
		}
	}
	if x, ok := a.(float64); ok {
		if y, ok := b.(float64); ok && !math.IsNaN(x) && !math.IsNaN(y) {
			return cmp.Compare(x, y), true
		}
	}
	if x := exact(a); x != nil {
		if y := exact(b); y != nil {
			return x.Cmp(y), true
		}
	}
	return 0, false
}

// exact returns a number without rounding it, or nil for anything else.
func exact(v any) *big.Float {
	switch t := v.(type) {
	case bool:
		return exact(identity(t))
	case int64:
		return new(big.Float).SetInt64(t)
	case *big.Int:
		return new(big.Float).SetInt(t)
	case float64:
		if !math.IsNaN(t) {
			return big.NewFloat(t)
		}
	}
	return nil
}
