//go:build !amd64 || purego

package kernel

func detectSIMDKernels() []kernelTable { return nil }
