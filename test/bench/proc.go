package main

import (
	"fmt"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"
	"time"
)

// processes returns the /proc directories of a daemon and of all that it has started.
func (s *site) processes(name string) (dirs []string) {
	leader := s.PID(name)
	if leader == 0 {
		return nil
	}
	entries, _ := os.ReadDir("/proc")
	for _, entry := range entries {
		if pid, err := strconv.Atoi(entry.Name()); err == nil {
			if group, _ := syscall.Getpgid(pid); group == leader {
				dirs = append(dirs, "/proc/"+entry.Name())
			}
		}
	}
	return dirs
}

// sum adds up the number after a label in files. A process may end meanwhile, and then counts for nothing.
func sum(files []string, label string) (total int64) {
	for _, file := range files {
		text, _ := os.ReadFile(file)
		_, rest, _ := strings.Cut(string(text), label)
		var n int64
		_, _ = fmt.Sscan(rest, &n)
		total += n
	}
	return total
}

func (s *site) procFiles(name, pattern string) (files []string) {
	for _, dir := range s.processes(name) {
		found, _ := filepath.Glob(filepath.Join(dir, pattern))
		files = append(files, found...)
	}
	return files
}

// cpu is the time for which a daemon's present threads have run.
func (s *site) cpu(name string) time.Duration {
	return time.Duration(sum(s.procFiles(name, "task/*/schedstat"), ""))
}

// masterCPU is what work costs the master.
func (s *site) masterCPU(work func()) time.Duration {
	before := s.cpu(master)
	work()
	return s.cpu(master) - before
}

// memory is a daemon's proportional set size, in MB of 2^20 bytes.
func (s *site) memory(name string) float64 {
	return float64(sum(s.procFiles(name, "smaps_rollup"), "\nPss:")) / 1024
}

// peakMemory is the most that a daemon has had resident.
func (s *site) peakMemory(name string) float64 {
	return float64(sum(s.procFiles(name, "status"), "\nVmHWM:")) / 1024
}
