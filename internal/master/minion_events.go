package master

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"

	"brine/internal/proto"
	"brine/internal/value"
)

// maxTag is the longest tag that a minion may fire. A beacon's holds a path.
const maxTag = 8192

// takeEvents reads both forms of _minion_event.
func (in *intake) takeEvents(load *value.Dict) {
	if !load.Has("events") {
		in.addChecked(load.Text("tag"), load, cmp.Or(in.cause, load.Text("jid"), publishedAs(load.Dict("data"))))
		return
	}
	for _, item := range load.List("events").Items() {
		if in.full() {
			return
		}
		event, _ := item.(*value.Dict)
		tag, data := event.Text("tag"), event
		if event.Has("data") {
			data = event.Dict("data")
		}
		if data == nil {
			in.refuse("malformed", in.id, errors.New("an event's data must be a mapping"))
			continue
		}
		if pretag := load.Text("pretag"); pretag != "" {
			in.addChecked(pretag+"/"+tag, data, in.cause)
		}
		in.addChecked(tag, data, in.cause)
	}
}

func (in *intake) addChecked(tag string, data *value.Dict, cause string) {
	if err := checkTag(tag, in.id); err != nil {
		in.refuse("tag", in.id, fmt.Errorf("event %.200q: %w", tag, err))
		return
	}
	in.add(tag, data, cause)
}

// Why a minion may not fire a tag.
var (
	errBadTag     = errors.New("a tag must be one short line")
	errMastersTag = errors.New("only the master fires this tag")
	errOthersTag  = errors.New("the tag names another minion")
)

// checkTag refuses the master's own tags, and those that speak for another minion.
func checkTag(tag, id string) error {
	if tag == "" || len(tag) > maxTag || strings.ContainsAny(tag, "\n\r\t\x00") {
		return errBadTag
	}
	parts := append(strings.SplitN(tag, "/", 7), "", "", "", "", "", "", "")
	owner := id
	switch parts[0] + "/" + parts[1] {
	case "salt/auth", "salt/key", "salt/run", "salt/wheel", "salt/cloud", "salt/cluster", "salt/presence", "salt/reactor", "salt/reactors",
		"salt/master", "salt/batch", "salt/netapi", "salt/fileserver", "minion/refresh", "resource/refresh":
		return errMastersTag
	case "salt/minion", "salt/beacon":
		owner = parts[2]
	case "salt/state_result":
		owner = parts[3]
	case "salt/job":
		// A glob's star crosses slashes, so a longer tag could pass for a return.
		slashes := strings.Count(tag, "/")
		if reports := parts[3] == "start" && slashes == 4 || parts[3] == "prog" && slashes == 5; !reports || strings.Contains(tag, "/ret/") ||
			strings.HasSuffix(tag, "/new") || strings.HasSuffix(tag, "/publish") {
			return errMastersTag
		}
		owner = parts[4]
	}
	if _, isJID := proto.JIDTime(tag); isJID || tag == proto.TagRotation {
		return errMastersTag
	}
	if owner != id {
		return errOthersTag
	}
	return nil
}

// addFailedStates fires Salt's two events for each failed state of state.sls and state.highstate.
func (in *intake) addFailedStates(jid string, load *value.Dict) {
	funs, several := load.Get("fun").(*value.List)
	if !several {
		in.addFailures(jid, load.Text("fun"), load.Get("return"), load.Get("retcode"), load)
		return
	}
	_, ordered := load.Get("return").(*value.List)
	seen := map[string]bool{}
	for i, fun := range funs.Strings() {
		if seen[fun] && !ordered {
			continue // a mapping holds one result for each name
		}
		seen[fun] = true
		in.addFailures(jid, fun, partOf(load.Get("return"), i, fun), partOf(load.Get("retcode"), i, fun), load)
	}
}

// partOf picks one function's share of a field of a return.
func partOf(field any, index int, fun string) any {
	if list, ordered := field.(*value.List); ordered && index < list.Len() {
		return list.At(index)
	}
	byName, _ := field.(*value.Dict)
	return byName.Get(fun)
}

func (in *intake) addFailures(jid, fun string, returned, retcode any, load *value.Dict) {
	if !slices.Contains([]string{"state.sls", "state.highstate"}, fun) || !value.Truth(retcode) {
		return
	}
	results, _ := returned.(*value.Dict)
	for key, item := range results.Named() {
		result, _ := item.(*value.Dict)
		if result.Get("result") != false || in.full() {
			continue
		}
		parts := strings.Split(key, "_|-")
		name := parts[0] + "." + parts[len(parts)-1]
		data := result.Copy()
		data.Set("retcode", retcode)
		in.addChecked(name, data, jid)
		data.Update(value.DictOf("jid", jid, "success", false, "return", "Error: "+name, "fun", fun))
		if user, ok := load.Lookup("user"); ok {
			data.Set("user", user)
		}
		in.add(proto.JobTag(jid, "sub/"+in.id+"/error/"+fun), data, jid)
	}
}

// publishedAs is the job whose event.send made the data. The master knows nothing of salt-call's.
func publishedAs(data *value.Dict) string {
	if data.Get("__pub_tgt") == proto.CallerTarget {
		return ""
	}
	return data.Text("__pub_jid")
}
