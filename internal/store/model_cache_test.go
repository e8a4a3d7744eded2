package store

import (
	"errors"
	"fmt"
	"strings"
	"testing"

	"latentd/internal/apierror"
	"latentd/internal/models"
	"latentd/internal/testbed"
)

func TestLookupOfCachedModelMakesNoQuery(t *testing.T) {
	s := openStore(t, testbed.NewStoreLocation(t))
	putModel(t, s, pumpDestination)
	requireCurrentVersion(t, s, "pump@1")
	_, err := s.RefreshModels(t.Context()) // the change is one that the loaded model has seen
	requireNoError(t, errors.Join(err, s.reader.pool.Close()))
	requireCurrentVersion(t, s, "pump@1")
	if allocations := testing.AllocsPerRun(100, func() { _, _, _ = s.Lookup("pump") }); allocations > 0 {
		t.Errorf("a lookup made %v allocations", allocations)
	}
}

func TestConcurrentLookupCachesNoStaleVersion(t *testing.T) {
	s := openStore(t, testbed.NewStoreLocation(t))
	stop, stopped := make(chan struct{}), make(chan struct{})
	go func() {
		defer close(stopped)
		for {
			select {
			case <-stop:
				return
			default:
				_, _, _ = s.Lookup("pump")
			}
		}
	}()
	defer func() { close(stop); <-stopped }()
	for range 30 {
		requireCurrentVersion(t, s, putModel(t, s, pumpDestination))
	}
}

func TestModelCacheEvictsUnusedModels(t *testing.T) {
	cache := newModelCache(100)
	for _, reference := range []string{"a", "b", "a", "c"} {
		_, err := cache.getOrLoad(reference, func(string) (*cachedModel, error) { return &cachedModel{reference: reference, memoryBytes: 40}, nil })
		requireNoError(t, err)
	}
	if cache.get("a") == nil || cache.get("b") != nil || cache.get("c") == nil || cache.usedBytes != 80 {
		t.Errorf("the cache holds the wrong models, in %d bytes", cache.usedBytes)
	}
	for i := range maxCachedModels + 5 {
		cache.add(&cachedModel{reference: fmt.Sprint(i)})
	}
	if cache.evictionQueue.Len() != maxCachedModels {
		t.Errorf("the cache holds %d models", cache.evictionQueue.Len())
	}
}

func TestModelLargerThanCacheIsRejected(t *testing.T) {
	s := openStore(t, t.TempDir())
	ones := "[1" + strings.Repeat(",1", 50_000) + "]"
	oversized := `{"kind":"poisson","rates":` + ones + `}`
	_, err := s.PutModel(pumpDestination, "poisson", []byte(oversized), Conditions{})
	requireErrorCode(t, err, apierror.TooLarge)
	err = s.CompleteJob(createAndStartJob(t, s, "job", 1), nil, Result{Model: []byte(oversized), Kind: "poisson", Report: new(models.Report)})
	requireErrorCode(t, err, apierror.TooLarge)
	_, err = s.Model(t.Context(), "pump")
	requireErrorCode(t, err, apierror.NotFound)

	// A version that was stored under a higher memory limit is rejected on lookup, and does not block its replacement.
	putModel(t, s, pumpDestination)
	_, err = s.writer.exec(`UPDATE model_versions SET document = $1, summary = NULL`, oversized)
	requireNoError(t, err)
	_, _, err = s.Lookup("pump")
	requireErrorCode(t, err, apierror.TooLarge)
	requireCurrentVersion(t, s, putModel(t, s, pumpDestination))
}
