//go:build !unix

package testbed

import "os/exec"

// dropRootPrivileges does nothing on a system without a root user.
func dropRootPrivileges(*exec.Cmd) error { return nil }
