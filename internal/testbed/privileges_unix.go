//go:build unix

package testbed

import (
	"os"
	"os/exec"
	"syscall"
)

// dropRootPrivileges makes command run as the user nobody, who then owns command.Dir, if the test runs as root.
// PostgreSQL does not run as root.
func dropRootPrivileges(command *exec.Cmd) error {
	if os.Geteuid() != 0 {
		return nil
	}
	const nobody = 65534
	command.SysProcAttr = &syscall.SysProcAttr{Credential: &syscall.Credential{Uid: nobody, Gid: nobody}}
	return os.Chown(command.Dir, nobody, nobody)
}
