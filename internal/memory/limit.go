package memory

import (
	"math"

	"github.com/KimMachineGun/automemlimit/memlimit"
)

// DetectLimit returns the container's limit or the machine's memory, whichever is less, or 0 if neither is known.
func DetectLimit() int64 {
	minBytes := uint64(math.MaxInt64)
	for _, provider := range []memlimit.Provider{memlimit.FromCgroup, memlimit.FromSystem} {
		if byteCount, err := provider(); err == nil && byteCount > 0 {
			minBytes = min(minBytes, byteCount)
		}
	}
	if minBytes == math.MaxInt64 {
		return 0
	}
	return int64(minBytes)
}
