package state

import (
	"strings"

	"brine/internal/value"
)

// Verify checks the shape of high data. The error is Problems.
func Verify(high *value.Dict) error {
	var problems Problems
	for key, v := range high.All() {
		id, isText := key.(string)
		body, isMapping := v.(*value.Dict)
		switch {
		case !isText:
			problems.addf("ID '%s' in SLS '%s' is not formed as a string, but is type %s. It may need to be quoted.",
				value.Str(key), body.Text(slsKey), value.TypeName(key))
		case isPrivate(id):
		case !isMapping:
			problems.addf("The type %s in %s is not formatted as a dictionary", id, value.Str(v))
		default:
			verifier{id: id, sls: body.Text(slsKey), problems: &problems}.body(body)
		}
	}
	return problems.orNil()
}

type verifier struct {
	id, sls  string
	problems *Problems
}

func (v verifier) body(body *value.Dict) {
	for kind, val := range body.Named() {
		switch decl, isList := val.(*value.List); {
		case isPrivate(kind):
		case val == nil:
			v.problems.addf("ID '%s' in SLS '%s' contains a short declaration (%s) with a trailing colon. "+
				"When not passing any arguments to a state, the colon must be omitted.", v.id, v.sls, kind)
		case !isList:
			v.problems.addf("State '%s' in SLS '%s' is not formed as a list", v.id, v.sls)
		default:
			v.declaration(kind, decl)
		}
	}
}

func (v verifier) declaration(kind string, decl *value.List) {
	var funs []string
	if _, fun, dotted := strings.Cut(kind, "."); dotted {
		funs = append(funs, fun)
	}
	for _, item := range decl.Items() {
		switch item := item.(type) {
		case string:
			funs = append(funs, item)
			if strings.Contains(strings.TrimSpace(item), " ") {
				v.problems.addf(`The function "%s" in state "%s" in SLS "%s" has whitespace, a function with whitespace `+
					`is not supported, perhaps this is an argument that is missing a ":"`, item, v.id, v.sls)
			}
		case *value.Dict:
			v.argument(item)
		}
	}
	switch {
	case len(funs) == 0:
		v.problems.addf("No function declared in state '%s' in SLS '%s'", v.id, v.sls)
	case len(funs) > 1:
		v.problems.addf("Too many functions declared in state '%s' in SLS '%s'. Please choose one of the following: %s",
			v.id, v.sls, strings.Join(funs, ", "))
	}
}

func (v verifier) argument(arg *value.Dict) {
	key, val, _ := argument(arg)
	list, isList := val.(*value.List)
	if key == "names" && !isList {
		v.problems.addf("The 'names' argument in state '%s' in SLS '%s' needs to be formed as a list", v.id, v.sls)
	}
	if key == "names" {
		v.names(list)
	}
	if !isRequisite(key) {
		return
	}
	if !isList {
		v.problems.addf("The %s statement in state '%s' in SLS '%s' needs to be formed as a list", key, v.id, v.sls)
	}
	for _, item := range list.Items() {
		if _, isID := item.(string); isID {
			continue
		}
		if dict, _ := item.(*value.Dict); dict.Len() != 1 {
			v.problems.addf("Requisite declaration %s in state %s in SLS %s is not formed as a single key dictionary", value.Str(item), v.id, v.sls)
		} else if _, name, _ := argument(item); !value.Hashable(name) {
			v.problems.addf("Illegal requisite \"%s\" in SLS \"%s\", please check your syntax.\n", value.Str(name), v.sls)
		}
	}
	if arg.Len() != 1 {
		v.problems.addf("Multiple dictionaries defined in argument of state '%s' in SLS '%s'", v.id, v.sls)
	}
}

// names catches a slip of indentation that would run an entry without its arguments.
func (v verifier) names(entries *value.List) {
	for _, entry := range entries.Items() {
		name, own, _ := argument(entry)
		dict, _ := entry.(*value.Dict)
		if _, isList := own.(*value.List); !isList && (value.Truth(own) || dict.Len() > 1) {
			v.problems.addf("The arguments of '%s' under 'names' in state '%s' in SLS '%s' need to be formed as a list", name, v.id, v.sls)
		}
	}
}
