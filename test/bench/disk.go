package main

import (
	"crypto/rand"
	"fmt"
	"os"
	"syscall"
	"time"
)

// diskStage measures what bounds the rows that wait for the disk, with none of Brine's code.
func diskStage() stage {
	return stage{prepare: func(*site) {}, brineOnly: true, rows: []row{
		{key: "disk-sync", title: "The disk alone: 16 KB overwritten and synced", measure: syncedWrite},
		{key: "disk-files", title: "The disk alone: 200 new files, each synced with its directory", measure: syncedFiles},
		{key: "disk-large", title: "The disk alone: 100 MB written twice, and synced once", measure: writtenTwice},
	}}
}

func timed(work func()) time.Duration {
	began := time.Now()
	work()
	return time.Since(began)
}

func syncedWrite(s *site) float64 {
	file, block := must(os.Create(s.Path("log"))), make([]byte, 16<<10)
	defer func() { check(file.Close()) }()
	return s.median(func() time.Duration {
		return timed(func() {
			must(file.WriteAt(block, 0))
			check(syscall.Fdatasync(int(file.Fd())))
		})
	})
}

func writeSynced(path string, content []byte) {
	file := must(os.Create(path))
	must(file.Write(content))
	check(file.Sync())
	check(file.Close())
}

func syncedFiles(s *site) float64 {
	dir := must(os.Open(s.Dir))
	defer func() { check(dir.Close()) }()
	return timed(func() {
		for n := range 200 {
			writeSynced(s.Path("draft"), []byte("text\n"))
			check(os.Rename(s.Path("draft"), s.Path(fmt.Sprint(n))))
			check(dir.Sync())
		}
	}).Seconds()
}

func writtenTwice(s *site) float64 {
	content := make([]byte, 100<<20)
	must(rand.Read(content))
	return timed(func() {
		check(os.WriteFile(s.Path("cached"), content, 0o600))
		writeSynced(s.Path("placed"), content)
	}).Seconds()
}
