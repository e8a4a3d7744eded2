package store

import (
	"reflect"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"latentd/internal/dataset"
	"latentd/internal/fields"
	"latentd/internal/table"
	"latentd/internal/testbed"
)

// putAndReadDataset stores a dataset that repeats row and is too large for an inline blob, and reads it back.
func putAndReadDataset(t *testing.T, s *Store, row string) *DatasetContent {
	t.Helper()
	text := strings.Repeat(row+"\n", externalBlobRowCount)
	uploaded, err := table.ReadBody(t.Context(), strings.NewReader(text), int64(len(text)), "text/csv", new(fields.Set))
	requireNoError(t, err)
	_, err = s.PutDataset("d", uploaded, Conditions{})
	requireNoError(t, err)
	content, err := s.ReadDataset(t.Context(), "d")
	requireNoError(t, err)
	return content
}

func newDatasetSubmission(content *DatasetContent, values ...[]float64) *Submission {
	return &Submission{Kind: "gmm", Dataset: content, Data: &dataset.Data{Values: values, Notes: []string{"a note"}}}
}

// checkInputAndCompleteJob starts a queued job, checks that its input equals want.Data, and completes it.
func checkInputAndCompleteJob(t *testing.T, s *Store, id string, want *Submission) {
	t.Helper()
	attempt, err := s.StartJob(QueueEntry{JobID: id, Attempt: 1})
	requireNoError(t, err)
	if got, err := s.LoadInput(t.Context(), attempt); err != nil || !reflect.DeepEqual(got, want.Data) {
		t.Errorf("the data of job %s changed in storage (%v)", id, err)
	}
	requireNoError(t, completeJob(s, attempt))
}

func TestReferencedBlobSurvivesDatasetDeletion(t *testing.T) {
	location := testbed.NewStoreLocation(t)
	s := openStore(t, location)
	content := putAndReadDataset(t, s, "1,2,3")
	cells := content.Table.Cells()
	referenceOnly, mixed := newDatasetSubmission(content, cells[2], cells[0]), newDatasetSubmission(content, newSubmission(externalBlobRowCount).Data.Values[0], cells[1])
	for _, id := range []string{"before", "after", "canceled"} {
		requireNoError(t, createJob(t, s, id, referenceOnly))
	}
	checkInputAndCompleteJob(t, s, "before", referenceOnly)
	requireExternalBlobCount(t, s, 1)
	requireNoError(t, createJob(t, s, "mixed", mixed))
	putAndReadDataset(t, s, "4,5,6")
	requireExternalBlobCount(t, s, 3) // both datasets, and the job's copied column
	requireNoError(t, s.DeleteDataset("d", Conditions{}))
	requireNoError(t, s.Close())

	s = openStore(t, location)
	checkInputAndCompleteJob(t, s, "mixed", mixed)
	checkInputAndCompleteJob(t, s, "after", referenceOnly)
	requireExternalBlobCount(t, s, 1)
	requireNoError(t, s.CancelJob("canceled", nil))
	requireExternalBlobCount(t, s, 0)
}

func TestCreateJobCopiesUnreferencedColumns(t *testing.T) {
	s := openStore(t, testbed.NewStoreLocation(t))
	content := putAndReadDataset(t, s, "1,2,3,4,5")
	oneColumn, afterDeletion := newDatasetSubmission(content, content.Table.Cells()[1]), newDatasetSubmission(content, content.Table.Cells()...)
	requireNoError(t, createJob(t, s, "onecolumn", oneColumn))
	requireNoError(t, s.DeleteDataset("d", Conditions{}))
	requireNoError(t, createJob(t, s, "late", afterDeletion))
	checkInputAndCompleteJob(t, s, "late", afterDeletion)
	requireExternalBlobCount(t, s, 1)
	if blobs, err := collectRows(t.Context(), s.reader, scanSingleColumn[string], `SELECT id FROM blobs`); len(blobs) != 1 || blobs[0] == content.blobID {
		t.Errorf("one column of five keeps its dataset: the blobs are %v (%v)", blobs, err)
	}
	checkInputAndCompleteJob(t, s, "onecolumn", oneColumn)
	requireExternalBlobCount(t, s, 0)
}

func TestReadDatasetCachesUntilReplacement(t *testing.T) {
	s := openStore(t, t.TempDir())
	for _, row := range []string{"1", "2"} {
		first := putAndReadDataset(t, s, row)
		second, err := s.ReadDataset(t.Context(), "d")
		if err != nil || second != first || second.Table.Cells()[0][0] != float64(row[0]-'0') {
			t.Errorf("the dataset of %ss was read again, or is stale (%v)", row, err)
		}
	}
}

func TestDatasetCacheEvictionAndExpiry(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		const blobBytes = 1 << 20
		cache := newModelCache(4 * blobBytes)
		checkCachedIDs := func(ids string) {
			t.Helper()
			synctest.Wait()
			got := ""
			for _, entry := range cache.datasets.entries {
				got += entry.blobID
			}
			if got != ids {
				t.Errorf("%q are cached, want %q", got, ids)
			}
		}
		for _, id := range []string{"a", "b", "c", "d", "d"} {
			cache.datasets.add(&DatasetContent{blobID: id, blobBytes: blobBytes})
		}
		checkCachedIDs("bcd")
		cache.add(&cachedModel{reference: "pump", memoryBytes: blobBytes})
		cache.datasets.add(&DatasetContent{blobID: "large", blobBytes: 3 * blobBytes})
		checkCachedIDs("cd")
		time.Sleep(datasetCacheTTL / 2)
		cache.datasets.get("c")
		time.Sleep(datasetCacheTTL / 2)
		checkCachedIDs("c")
		time.Sleep(datasetCacheTTL / 2)
		checkCachedIDs("")
	})
}
