package fswatch

import (
	"context"
	"path/filepath"
	"strings"
	"time"

	"golang.org/x/sys/unix"
)

// editPause is how long files must rest before they are read, so that none is read half written.
const editPause = 200 * time.Millisecond

// OnEdit calls edited after files have changed, until ctx ends. The last element of a path may be a glob.
func OnEdit(ctx context.Context, paths []string, edited func()) error {
	var targets []Target
	for _, path := range paths {
		path, err := filepath.Abs(path)
		if err != nil {
			return err
		}
		target := Target{Path: path, Mask: unix.IN_CREATE | unix.IN_MODIFY | unix.IN_DELETE}
		if strings.ContainsAny(filepath.Base(path), "*?[") {
			target.Path = filepath.Dir(path)
			target.Exclude = func(changed string) bool {
				matches, _ := filepath.Match(path, changed) // a bad pattern has matched no file either
				return !matches && changed != filepath.Dir(path)
			}
		}
		targets = append(targets, target)
	}
	rest := time.AfterFunc(editPause, edited)
	defer rest.Stop()
	return Watch(ctx, targets, Handler{Event: func(Event) { rest.Reset(editPause) }, Health: func(error) {}})
}
