package store

import (
	"os"
	"sync"
)

// diskReserveBytes is enough for tens of small transactions.
const diskReserveBytes = 2 << 20

// diskReserve is a file that reserves disk space, because even a deletion needs free space in SQLite.
type diskReserve struct {
	path        string
	mutex       sync.Mutex
	isAllocated bool
}

// allocate creates the file unless it is already allocated. It does nothing if r is nil.
func (r *diskReserve) allocate() error {
	if r == nil {
		return nil
	}
	r.mutex.Lock()
	defer r.mutex.Unlock()
	if r.isAllocated {
		return nil
	}
	if err := os.WriteFile(r.path, make([]byte, diskReserveBytes), privateFileMode); err != nil {
		_ = os.Remove(r.path)
		return err
	}
	r.isAllocated = true
	return nil
}

// release removes the file.
func (r *diskReserve) release() {
	r.mutex.Lock()
	defer r.mutex.Unlock()
	r.isAllocated = false
	_ = os.Remove(r.path)
}
