// Bench does the same work on Brine and, when SALT_PEER is set, on Python Salt,
// checks that the work was done, and prints the figures as Markdown.
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"io"
	"log"
	"os"
	"os/signal"
	"path/filepath"
	"regexp"
	"runtime/debug"
	"slices"
	"syscall"
	"time"
)

// A group is one table.
type group struct {
	name   string
	stages func() []stage
}

var groups = []group{{"lead", leadStages}, {"scale", scaleStages}, {"wide", wideStages}, {"cluster", clusterStages}}

// A stage is a lab, and the rows that are measured in it, in order.
type stage struct {
	prepare func(*site)
	rows    []row
	// brineOnly stages are not run on Python Salt.
	brineOnly bool
}

// A row is one figure for each side.
type row struct {
	key, title string
	unit       unit
	measure    func(*site) float64
	// lead is the ratio to reach, and limit the figure to stay under.
	lead, limit float64
	// against names the row whose Python figure counts for this one too.
	against string
	// grows has Brine measured again with site.size at ten.
	grows bool
}

// result holds a row's figures. Zero is one that was not measured.
type result struct {
	row
	python, brine, tenfold float64
}

type bench struct {
	bin, peer  string
	chosen     *regexp.Regexp
	keep, grow bool
	peerOnly   bool
	results    []*result
}

func main() {
	log.SetFlags(log.Ltime)
	debug.SetGCPercent(400) // the swarm shares the cores with what it measures
	bin := flag.String("bin", "bin", "the directory of Brine's commands")
	name := flag.String("group", "lead", "the table to fill: lead, scale, wide or cluster")
	rows := flag.String("rows", "", "a regular expression for the keys of the rows to measure")
	list := flag.Bool("list", false, "print the keys of the rows")
	keep := flag.Bool("keep", false, "keep the labs' directories")
	grow := flag.Bool("grow", true, "measure some rows again at ten times the size")
	flag.IntVar(&wantedFleet, "minions", wantedFleet, "the size of the large fleet")
	peerOnly := flag.Bool("peer-only", false, "measure Python Salt alone")
	flag.Parse()
	index := slices.IndexFunc(groups, func(g group) bool { return g.name == *name })
	chosen, err := regexp.Compile(*rows)
	if index < 0 || err != nil || flag.NArg() > 0 {
		flag.Usage()
		os.Exit(2)
	}
	if *list {
		printKeys(groups[index].stages())
		return
	}
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	b := &bench{bin: *bin, peer: os.Getenv("SALT_PEER"), chosen: chosen, keep: *keep, grow: *grow, peerOnly: *peerOnly}
	err = b.run(ctx, groups[index].stages(), os.Stdout)
	if stop(); err != nil {
		log.Fatal(err)
	}
}

func printKeys(stages []stage) {
	for _, st := range stages {
		for _, r := range st.rows {
			fmt.Printf("%-20s %s\n", r.key, r.title)
		}
	}
}

// run prints what it could measure even when some rows fail.
func (b *bench) run(ctx context.Context, stages []stage, out io.Writer) (err error) {
	if b.bin, err = filepath.Abs(b.bin); err != nil {
		return err
	}
	for _, st := range stages {
		var results []*result
		for _, r := range st.rows {
			if b.chosen.MatchString(r.key) {
				results = append(results, &result{row: r})
			}
		}
		if len(results) == 0 || ctx.Err() != nil {
			continue
		}
		b.results = append(b.results, results...)
		if !b.peerOnly {
			err = errors.Join(err, b.runStage(ctx, st, results, false))
		}
		if b.peer != "" && !st.brineOnly {
			err = errors.Join(err, b.runStage(ctx, st, results, true))
		}
	}
	if len(b.results) == 0 {
		return errors.New("no row was chosen: -list shows the keys")
	}
	_, failed := io.WriteString(out, table(b.results))
	return errors.Join(err, failed)
}

func (b *bench) runStage(ctx context.Context, st stage, results []*result, python bool) (err error) {
	s, err := newSite(ctx, b, python)
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, s.close(b.keep || err != nil && ctx.Err() == nil)) }()
	if err := attempt(func() { st.prepare(s) }); err != nil {
		return fmt.Errorf("%s: preparing for %s: %w", s.name(), results[0].key, err)
	}
	for _, r := range results {
		if ctx.Err() != nil {
			return errors.Join(err, ctx.Err())
		}
		if python {
			err = errors.Join(err, s.take(r.row, 1, &r.python))
			continue
		}
		if err = errors.Join(err, s.take(r.row, 1, &r.brine)); r.grows && b.grow {
			err = errors.Join(err, s.take(r.row, 10, &r.tenfold))
		}
	}
	return err
}

// take measures a row, and logs what it cost: on a busy machine CPU time says more than the clock.
func (s *site) take(r row, size int, figure *float64) error {
	s.size, s.samples, s.commandCPU = size, 0, 0
	began, masterCPU, minionCPU := time.Now(), s.cpu(master), s.cpu(minion)
	if err := attempt(func() { *figure = r.measure(s) }); err != nil {
		return fmt.Errorf("%s: %s: %w", s.name(), r.key, err)
	}
	each := func(total time.Duration) string {
		return seconds.format(max(total, 0).Seconds() / float64(max(s.samples, 1)))
	}
	log.Printf("%-6s %-18s x%-2d %12s   CPU a sample: master %s, minion %s, commands %s   (%d in %.1f s)", s.name(), r.key, size, r.unit.format(*figure),
		each(s.cpu(master)-masterCPU), each(s.cpu(minion)-minionCPU), each(s.commandCPU), max(s.samples, 1), time.Since(began).Seconds())
	return nil
}

// failure is the panic with which a step gives up its row, as t.Fatal does a test.
type failure struct{ error }

func attempt(work func()) (err error) {
	defer func() {
		if problem := recover(); problem != nil {
			failed, ok := problem.(failure)
			if !ok {
				panic(problem)
			}
			err = failed.error
		}
	}()
	work()
	return nil
}

func check(err error) {
	if err != nil {
		panic(failure{err})
	}
}

func must[T any](v T, err error) T {
	check(err)
	return v
}

func require(ok bool, format string, args ...any) {
	if !ok {
		check(fmt.Errorf(format, args...))
	}
}
