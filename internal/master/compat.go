package master

import (
	"context"
	"errors"
	"log/slog"
	"os"

	"brine/internal/compat"
	"brine/internal/config"
	"brine/internal/eauth"
	"brine/internal/fn"
	"brine/internal/node"
	"brine/internal/value"
)

// CheckCompat is compat.check for the configuration in dir. It writes nothing there,
// nor in the cache, which may be that of a running Python master.
func CheckCompat(ctx context.Context, dir string) (_ fn.Result, err error) {
	// A master of default options, which surely opens, tells what functions there are.
	scratch, err := os.MkdirTemp("", "brine-compat-")
	if err != nil {
		return fn.Result{}, err
	}
	defer func() { err = errors.Join(err, os.RemoveAll(scratch)) }()
	plain, err := config.LoadMaster(scratch, value.DictOf("root_dir", scratch, "enable_fqdns_grains", false))
	if err != nil {
		return fn.Result{}, err
	}
	m, err := open(plain, slog.New(slog.DiscardHandler))
	if err != nil {
		return fn.Result{}, err
	}
	defer func() { err = errors.Join(err, m.store.Close()) }()
	return m.checkCompat(ctx, dir)
}

func (m *Master) compatRunner() fn.Func {
	return fn.Def(compat.Function, compat.Doc, func(ctx context.Context, _ fn.Call, _ fn.None) (fn.Result, error) {
		return m.checkCompat(ctx, m.cfg.Dir)
	})
}

func (m *Master) checkCompat(ctx context.Context, dir string) (fn.Result, error) {
	cfg, err := config.InspectMaster(dir, nil)
	if err != nil {
		return fn.Result{}, err
	}
	inspectLogins(cfg)
	asMinion, err := cfg.AsMinion()
	if err != nil {
		return fn.Result{}, err
	}
	own, err := m.node()
	if err != nil {
		return fn.Result{}, err
	}
	checker := node.New(node.Options{Config: asMinion, Log: m.log}).Checker()
	checker.Own, checker.Runners, checker.Wheel = own.Funcs, &m.runs.Runners, &m.runs.Wheel
	return checker.Master(ctx, cfg).Result(), nil
}

// inspectLogins is here and not in compat, which would carry LDAP into the minion.
func inspectLogins(cfg *config.Master) {
	remark := func(text string, weight config.Weight) {
		file, line := cfg.Inspection.Place("external_auth")
		cfg.Inspection.Remarks = append(cfg.Inspection.Remarks, config.Remark{File: file, Line: line, Text: text, Weight: weight})
	}
	_, warnings, err := eauth.Methods(cfg)
	for _, warning := range warnings {
		remark(warning, config.Unsupported)
	}
	if err != nil {
		remark(err.Error(), config.Fatal)
	}
}
