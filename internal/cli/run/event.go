package run

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"reflect"
	"strings"

	"brine/internal/bind"
	"brine/internal/cli/remote"
	"brine/internal/client"
	"brine/internal/codec"
	"brine/internal/eventsock"
	"brine/internal/fn"
	"brine/internal/pattern"
	"brine/internal/proto"
	"brine/internal/unixsock"
)

// eventFunction runs in the command itself, as it must outlive the master.
const eventFunction = "state.event"

type eventArgs struct {
	TagMatch string      `salt:"tagmatch" default:"*" doc:"A glob or regular expression on the tag."`
	Count    int         `salt:"count" default:"-1" doc:"Exit after this many events."`
	Quiet    bool        `salt:"quiet" default:"False" doc:"Print nothing; only wait for the events."`
	SockDir  string      `salt:"sock_dir" doc:"The daemon's sock_dir, if not the configured one."`
	Pretty   bool        `salt:"pretty" default:"False" doc:"Indent the data and sort its keys."`
	Node     string      `salt:"node" default:"master" doc:"master or minion."`
	Since    bind.Moment `salt:"since" doc:"First replay the events of this duration (10m), or from this time on."`
}

func eventHelp() string {
	return fn.Help(eventFunction, "Print the events on the bus as they come.", bind.SignatureOf(reflect.TypeFor[eventArgs]()))
}

var errEnough = errors.New("all the events that were asked for have come")

func (r *command) followEvents(ctx context.Context, s remote.Session, words []string) error {
	var args eventArgs
	positional, keywords := codec.ParseArgs(words, "tagmatch", "since")
	if err := bind.Args(&args, positional, keywords); err != nil {
		return fmt.Errorf("passed invalid arguments: %w\n\n%s", err, eventHelp())
	}
	show := args.printer(s)
	var err error
	switch {
	case args.Node == "master":
		err = args.followMaster(ctx, s, show)
	case args.Node != "minion":
		err = fmt.Errorf("node must be master or minion, not %q", args.Node)
	case !args.Since.IsZero():
		err = errors.New("since= needs node=master: a minion keeps no past events")
	default:
		err = r.followMinion(ctx, s, args.SockDir, show)
	}
	if errors.Is(err, errEnough) {
		return nil
	}
	return err
}

// printer returns the function that filters, prints and counts events.
func (a eventArgs) printer(s remote.Session) func(client.Event) error {
	re, _ := pattern.Compile(a.TagMatch, 0) // a glob need not be a regular expression too
	var format codec.JSONOptions
	if a.Pretty {
		format = codec.JSONOptions{Indent: 4, SortKeys: true}
	}
	var text []byte
	return func(event client.Event) error {
		if !pattern.MatchGlob(a.TagMatch, event.Tag) {
			if re == nil {
				return nil
			}
			if m, err := re.FullMatch(event.Tag); m == nil {
				return err
			}
		}
		if !a.Quiet {
			text = codec.AppendJSON(text[:0], event.Data, format)
			s.Linef("%s\t%s", s.Disarm(event.Tag), text)
		}
		if a.Count == 0 || a.Count == 1 {
			return errEnough
		}
		a.Count--
		return nil
	}
}

func (a eventArgs) followMaster(ctx context.Context, s remote.Session, show func(client.Event) error) error {
	request := client.FollowRequest{Since: a.Since.Time}
	// The master can filter by a plain glob, which spares sending the rest.
	if !strings.ContainsAny(a.TagMatch, `.+?^$|()[]{}\`) {
		request.Match = a.TagMatch
	}
	s.Master.SockDir = cmp.Or(a.SockDir, s.Master.SockDir)
	return s.Master.Follow(ctx, request, client.EventObserver{Event: show, Idle: s.Flush})
}

func (r *command) followMinion(ctx context.Context, s remote.Session, sockDir string, show func(client.Event) error) error {
	cfg, err := r.Minion()
	if err != nil {
		return err
	}
	conn, err := unixsock.Dial(ctx, proto.MinionSocket(cmp.Or(sockDir, cfg.SockDir), cfg.ID, "pub"))
	if err != nil {
		return fmt.Errorf("the minion's event socket: %w", err)
	}
	hangUp := func() { _ = conn.Close() }
	defer hangUp()
	defer context.AfterFunc(ctx, hangUp)()
	for reader := eventsock.NewReader(conn); ; {
		var event client.Event
		if event.Tag, event.Data, err = reader.Next(); err != nil {
			return cmp.Or(ctx.Err(), fmt.Errorf("the minion's event socket: %w", err))
		}
		if err := cmp.Or(show(event), s.Flush()); err != nil {
			return err
		}
	}
}
