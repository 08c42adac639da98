package client

import (
	"slices"
	"strings"

	"brine/internal/codec"
	"brine/internal/fn"
	"brine/internal/value"
)

// RunRequestOf reads the arguments of a runner or wheel call in Salt's low form:
// arg, kwarg, and keywords beside them. A token or password is never an argument.
func RunRequestOf(low *value.Dict) RunRequest {
	args, kwargs := codec.ParseItems(low.List("arg").Items())
	kwargs.Update(low.Dict("kwarg"))
	loose := value.NewDict(0)
	reserved := []string{"arg", "kwarg", "fun", "client", "cmd", "token", "eauth", "username", "password", "user", "print_event", "full_return"}
	for name, item := range low.Named() {
		if !slices.Contains(reserved, name) && !strings.HasPrefix(name, "__") {
			loose.Set(name, item)
		}
	}
	return RunRequest{Fun: low.Text("fun"), Arg: fn.JoinArgs(args, kwargs), Loose: loose}
}

// WheelReply is Salt's answer to a wheel call.
func WheelReply(fun, user string, result RunResult) *value.Dict {
	tag := "salt/wheel/" + result.JID
	return value.DictOf("tag", tag, "data",
		value.DictOf("fun", "wheel."+fun, "jid", result.JID, "tag", tag, "user", user, "return", result.Value, "success", result.Retcode == 0))
}
