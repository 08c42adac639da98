package fn

import (
	"strings"

	"brine/internal/codec"
	"brine/internal/value"
)

// KwargMarker is the key by which a mapping in a job's argument list holds keyword arguments.
const KwargMarker = "__kwarg__"

// positionalMarker is the only key of a mapping that holds an argument which must stay positional.
const positionalMarker = "__positional__"

// Positional wraps an item of a job's argument list so that it is never read as
// a keyword argument. Only Brine's minions unwrap it.
func Positional(item any) any { return value.DictOf(positionalMarker, item) }

// LooksLikeKeyword reports whether a minion might take an item of a job's argument list for anything but itself.
func LooksLikeKeyword(item any) bool {
	switch t := item.(type) {
	case *value.Dict:
		return t.Has(KwargMarker) || t.Has(positionalMarker)
	case value.Bytes:
		return LooksLikeKeyword(string(t)) // a minion gets it as text
	case string:
		_, _, ok := codec.CutKeyword(strings.TrimSuffix(t, "\n"))
		return ok
	}
	return false
}

// SplitArgs separates a job's argument list into positional and keyword arguments.
func SplitArgs(list []any) (args []any, kwargs *value.Dict) {
	kwargs = value.NewDict(0)
	for _, item := range list {
		switch dict, _ := item.(*value.Dict); {
		case dict.Get(KwargMarker) == true:
			kwargs.Update(dict)
		case dict.Len() == 1 && dict.Has(positionalMarker):
			args = append(args, dict.Get(positionalMarker))
		default:
			args = append(args, item)
		}
	}
	kwargs.Delete(KwargMarker)
	return args, kwargs
}

// JoinArgs is the reverse of SplitArgs.
func JoinArgs(args []any, kwargs *value.Dict) *value.List {
	list := value.ListFrom(args)
	if kwargs.Len() > 0 {
		marked := value.DictOf(KwargMarker, true)
		marked.Update(kwargs)
		list.Append(marked)
	}
	return list
}
