package kernel

import (
	"unsafe"

	"golang.org/x/sys/unix"
)

// adviseHugePages requests 2 MiB transparent huge pages for a large allocation, which avoids most page faults on
// first use.
func adviseHugePages(values []float64) {
	const hugePageBytes = 2 << 20
	if len(values) < 2*hugePageBytes/8 {
		return
	}
	bytes := unsafe.Slice((*byte)(unsafe.Pointer(&values[0])), 8*len(values))
	bytes = bytes[-uintptr(unsafe.Pointer(&bytes[0]))%hugePageBytes:]
	_ = unix.Madvise(bytes[:len(bytes)/hugePageBytes*hugePageBytes], unix.MADV_HUGEPAGE) // only a hint: the OS may not support huge pages
}
