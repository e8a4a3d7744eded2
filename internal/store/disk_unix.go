//go:build unix

package store

import (
	"errors"
	"os"
	"syscall"
)

var diskFullErrors = []error{syscall.ENOSPC, syscall.EDQUOT}

// syncDirectory makes the entries of the directory at path durable.
func syncDirectory(path string) error {
	directory, err := os.Open(path)
	if err != nil {
		return err
	}
	return errors.Join(directory.Sync(), directory.Close())
}
