// The driver for rueidislock and redsync. bench/README.md describes the protocol.
package main

import (
	"bufio"
	"context"
	"encoding/json"
	"fmt"
	"log"
	"math"
	"math/rand/v2"
	"os"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"time"
	_ "unsafe" // for go:linkname

	"github.com/go-redsync/redsync/v4"
	"github.com/go-redsync/redsync/v4/redis/goredis/v9"
	"github.com/redis/go-redis/v9"
	"github.com/redis/rueidis"
	"github.com/redis/rueidis/rueidislock"
)

// now reads CLOCK_MONOTONIC, which every driver shares and package time does not expose.
//
//go:linkname now runtime.nanotime
func now() int64

// job has the fields of the harness's request that a mutex needs. Times are in nanoseconds.
type job struct {
	Verb, Library, URL, Prefix, Names             string
	Process, Processes, Tasks                     int64
	Start, Window, Grace, Hold, HoldSpread, Pause int64
}

// A locker waits for the lock and returns the function that releases it.
type locker func(name string) (release func() error, err error)

func connect(j job) (locker, error) {
	address := strings.TrimPrefix(j.URL, "redis://")
	if j.Library == "redsync" {
		locks := redsync.New(goredis.NewPool(redis.NewClient(&redis.Options{Addr: address})))
		return func(name string) (func() error, error) {
			mutex := locks.NewMutex(name)
			return func() error { _, err := mutex.Unlock(); return err }, mutex.Lock()
		}, nil
	}
	// The two settings are those that the README of rueidislock advises for one server.
	locks, err := rueidislock.NewLocker(rueidislock.LockerOption{
		ClientOption:   rueidis.ClientOption{InitAddress: []string{address}},
		KeyMajority:    1,
		NoLoopTracking: true,
	})
	return func(name string) (func() error, error) {
		_, cancel, err := locks.WithContext(context.Background(), name)
		return func() error { cancel(); return nil }, err
	}, err
}

type cycle struct{ name, asked, granted, freed int64 }

// A task's last cycle stays open while it waits, so that a stranded waiter is reported.
type task struct {
	sync.Mutex
	cycles []cycle
}

func (t *task) open(c cycle) {
	t.Lock()
	defer t.Unlock()
	t.cycles = append(t.cycles, c)
}

func (t *task) close(granted, freed int64) {
	t.Lock()
	defer t.Unlock()
	last := &t.cycles[len(t.cycles)-1]
	last.granted, last.freed = granted, freed
}

func (j job) pick(id, count int64) int64 {
	switch j.Names {
	case "own":
		return id
	case "fresh":
		return id + count*j.Processes*j.Tasks
	case "skewed":
		return int64(math.Pow(1000, rand.Float64()))
	default:
		return 0
	}
}

// run stops at the first error, which the harness reports.
func (t *task) run(j job, lock locker, id int64) error {
	time.Sleep(time.Duration(j.Start - now()))
	for count := int64(0); now() < j.Start+j.Window; count++ {
		index := j.pick(id, count)
		name := j.Prefix + strconv.FormatInt(index, 10)
		t.open(cycle{index, now() - j.Start, -1, -1})
		release, err := lock(name)
		if err != nil {
			return err
		}
		granted := now() - j.Start
		time.Sleep(time.Duration(j.Hold + rand.Int64N(j.HoldSpread+1)))
		t.close(granted, now()-j.Start)
		if err := release(); err != nil {
			return err
		}
		time.Sleep(time.Duration(j.Pause))
	}
	return nil
}

func runCycles(j job, lock locker, out *bufio.Writer) (errors int64) {
	tasks := make([]task, j.Tasks)
	var failed atomic.Int64
	var running sync.WaitGroup
	for i := range tasks {
		running.Go(func() {
			if err := tasks[i].run(j, lock, j.Process*j.Tasks+int64(i)); err != nil && failed.Add(1) == 1 {
				log.Println(j.Library, err)
			}
		})
	}
	finished := make(chan struct{})
	go func() { running.Wait(); close(finished) }()
	select {
	case <-finished:
	case <-time.After(time.Duration(j.Start + j.Window + j.Grace - now())):
	}
	for i := range tasks {
		tasks[i].Lock()
		for _, c := range tasks[i].cycles {
			fmt.Fprintln(out, c.name, 0, c.asked, c.granted, c.freed)
		}
		tasks[i].Unlock()
	}
	return failed.Load()
}

func main() {
	out := bufio.NewWriter(os.Stdout)
	var lock locker
	for lines := bufio.NewScanner(os.Stdin); lines.Scan(); {
		var j job
		var errors int64
		err := json.Unmarshal(lines.Bytes(), &j)
		if err == nil && j.Verb == "connect" {
			lock, err = connect(j)
		}
		if err != nil {
			log.Fatal(err)
		}
		if j.Verb == "cycle" {
			errors = runCycles(j, lock, out)
		}
		fmt.Fprintf(out, "{\"errors\":%d}\n", errors)
		if err := out.Flush(); err != nil {
			log.Fatal(err)
		}
	}
}
