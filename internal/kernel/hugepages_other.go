//go:build !linux

package kernel

// adviseHugePages does nothing on this operating system.
func adviseHugePages([]float64) {}
