package lease

import (
	"context"
	"errors"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"
)

type leaseRecord struct {
	mutex      sync.Mutex
	holder     string
	expiryTime time.Time
}

// replicaStore is one replica's connection to a leaseRecord.
type replicaStore struct {
	*leaseRecord
	isDisconnected atomic.Bool
}

func (s *replicaStore) TryLease(ctx context.Context, _, holder string, duration time.Duration) (bool, error) {
	if s.isDisconnected.Load() {
		<-ctx.Done()
		return false, errors.New("timeout")
	}
	s.mutex.Lock()
	defer s.mutex.Unlock()
	if s.holder == holder || time.Now().After(s.expiryTime) {
		s.holder, s.expiryTime = holder, time.Now().Add(duration)
	}
	return s.holder == holder, nil
}

func (s *replicaStore) ReleaseLease(_ context.Context, _, holder string) error {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	if s.holder == holder {
		s.expiryTime = time.Time{}
	}
	return nil
}

func TestTaskRunsOnOneReplicaThroughDisconnectAndShutdown(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		const duration = 15 * time.Second
		var activeReplica atomic.Int32
		record := new(leaseRecord)
		startReplica := func(id int32) (*replicaStore, context.CancelFunc) {
			store := &replicaStore{leaseRecord: record}
			ctx, cancel := context.WithCancel(t.Context())
			go Elector{store, duration}.Run(ctx, "name", func(ctx context.Context) {
				if !activeReplica.CompareAndSwap(0, id) {
					t.Errorf("replica %d started while replica %d was running", id, activeReplica.Load())
				}
				<-ctx.Done()
				activeReplica.Store(0)
			})
			synctest.Wait()
			return store, cancel
		}
		assertActiveAfter := func(delay time.Duration, want int32) {
			t.Helper()
			time.Sleep(delay)
			synctest.Wait()
			if got := activeReplica.Load(); got != want {
				t.Errorf("replica %d is active, want %d", got, want)
			}
		}
		firstStore, _ := startReplica(1)
		_, stopSecond := startReplica(2)
		assertActiveAfter(time.Minute, 1)
		firstStore.isDisconnected.Store(true)
		assertActiveAfter(2*duration, 2)
		firstStore.isDisconnected.Store(false)
		assertActiveAfter(time.Minute, 2)
		stopSecond()
		assertActiveAfter(duration/renewalsPerDuration, 1)
	})
}
