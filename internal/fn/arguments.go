package fn

import "brine/internal/value"

// KwargMarker is the key by which a mapping in a job's argument list holds keyword arguments.
const KwargMarker = "__kwarg__"

// SplitArgs separates a job's argument list into positional and keyword arguments.
func SplitArgs(list []any) (args []any, kwargs *value.Dict) {
	kwargs = value.NewDict(0)
	for _, item := range list {
		if dict, ok := item.(*value.Dict); ok && dict.Get(KwargMarker) == true {
			kwargs.Update(dict)
		} else {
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
