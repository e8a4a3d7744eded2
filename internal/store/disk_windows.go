package store

import "golang.org/x/sys/windows"

// Package syscall defines ENOSPC and EDQUOT on Windows too, but no system call returns them.
var diskFullErrors = []error{windows.ERROR_DISK_FULL, windows.ERROR_HANDLE_DISK_FULL, windows.ERROR_DISK_QUOTA_EXCEEDED}

// syncDirectory does nothing: FlushFileBuffers needs write access, which os.Open does not request for a directory,
// and NTFS journals the directory entry with the file's metadata.
func syncDirectory(string) error { return nil }
