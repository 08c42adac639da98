package master

import (
	"context"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"strings"
	"sync"
	"time"

	"brine/internal/bind"
	"brine/internal/cluster"
	"brine/internal/codec"
	"brine/internal/fileserver"
	"brine/internal/fn"
	"brine/internal/value"
)

// statusTimeout allows for a master that has yet to hash its trees.
const statusTimeout = 30 * time.Second

const statusQuestion cluster.Question[bool, memberStatus] = "status"

type clusterStatus struct {
	Leader  string                 `salt:"leader"`
	Members bind.Map[memberStatus] `salt:"members"`
	// Differ names what is not the same on all members that answered.
	Differ []string         `salt:"differ"`
	Log    cluster.LogState `salt:"log"`
}

type memberStatus struct {
	Minions int `salt:"minions"`
	// Lag is in records of the log.
	Lag      int64  `salt:"lag"`
	Position int64  `salt:"position"`
	Rendered int64  `salt:"rendered"`
	Ran      int64  `salt:"ran"`
	Rules    string `salt:"reactor_rules,omitempty"`
	Files    string `salt:"file_roots,omitempty"`
	Pillar   string `salt:"pillar_roots,omitempty"`
	Error    string `salt:"error,omitempty"`
}

func (m *Master) wireCluster() {
	m.runs.Runners.Add(fn.Def("cluster.status", "Show the masters of the cluster, their minions and lag, and what differs between them.", m.clusterStatus))
}

func (m *Master) clusterStatus(ctx context.Context, _ fn.Call, _ fn.None) (result fn.Result, err error) {
	s := m.shared
	if s == nil {
		return result, errors.New("this master is not in a cluster")
	}
	ctx, cancel := context.WithTimeout(ctx, statusTimeout)
	defer cancel()
	status := clusterStatus{Differ: []string{}}
	if status.Log, err = s.member.LogState(ctx); err != nil {
		return result, err
	}
	members := s.member.View().Members
	status.Members = make(bind.Map[memberStatus], len(members))
	var asking sync.WaitGroup
	for i, peer := range members {
		asking.Go(func() {
			status.Members[i] = bind.Entry[memberStatus]{Key: peer.Name, Value: s.statusOf(ctx, peer, status.Log.Last)}
		})
	}
	asking.Wait()
	if !status.compare() {
		result.Retcode = 1
	}
	result.Value = bind.From(status)
	return result, nil
}

func (s *membership) statusOf(ctx context.Context, peer cluster.Peer, last int64) memberStatus {
	status, err := statusQuestion.Ask(ctx, s.member, peer, true)
	if err != nil {
		status.Position, status.Error = peer.Last, err.Error()
	}
	status.Lag = max(0, last-status.Position)
	status.Minions = len(s.fleet.list(func(p place) bool { return p.Term == peer.Term }))
	return status
}

// compare reports whether all members have answered and are alike.
func (c *clusterStatus) compare() (well bool) {
	well = true
	var digests [3]map[string]bool
	for i := range digests {
		digests[i] = map[string]bool{}
	}
	for i, member := range c.Members {
		if i == 0 {
			c.Leader = member.Key
		}
		if m := member.Value; m.Error == "" {
			digests[0][m.Rules], digests[1][m.Files], digests[2][m.Pillar] = true, true, true
		} else {
			well = false
		}
	}
	for i, name := range []string{"reactor_rules", "file_roots", "pillar_roots"} {
		if len(digests[i]) > 1 {
			c.Differ, well = append(c.Differ, name), false
		}
	}
	return well
}

func (s *membership) ownStatus(ctx context.Context, _ bool) (memberStatus, error) {
	status := memberStatus{Position: s.member.View().Position, Rendered: s.shares.rendered.Load(), Ran: s.shares.ran.Load(), Rules: shortDigest(s.reactor.Configured())}
	pillars := fileserver.NewRoots(fileserver.RootsOptions{Envs: s.cfg.PillarRoots, HashType: s.cfg.HashType})
	var filesErr, pillarErr error
	status.Files, filesErr = treeDigest(ctx, s.roots)
	status.Pillar, pillarErr = treeDigest(ctx, pillars)
	return status, errors.Join(filesErr, pillarErr)
}

// treeDigest covers the names and contents of all files. It leaves out .git, which differs between equal checkouts.
func treeDigest(ctx context.Context, roots *fileserver.Roots) (string, error) {
	files := value.NewList(0)
	for _, saltenv := range roots.Envs() {
		for _, path := range roots.List(saltenv, "").Files {
			if strings.Contains("/"+path+"/", "/.git/") {
				continue
			}
			hash, err := roots.Serve("_file_hash", value.DictOf("saltenv", saltenv, "path", path))
			if err = errors.Join(err, ctx.Err()); err != nil {
				return "", err
			}
			files.Append(value.ListOf(saltenv, path, hash))
		}
	}
	return shortDigest(files), nil
}

func shortDigest(v any) string {
	sum := sha256.Sum256(codec.Pack(v))
	return hex.EncodeToString(sum[:6])
}
