package kernel

import "slices"

// vectorBytes is the number of bytes that the SIMD search kernels process per iteration.
const vectorBytes = 64

// AppendIndicesAny appends to offsets the index of each byte of text that is in targets, and returns the extended
// slice. text may have any length below 4 GiB.
func AppendIndicesAny(offsets []uint32, text []byte, targets *[3]byte) []uint32 {
	const chunkBytes = 4 << 10 // bounds the extra capacity that offsets needs
	for from := 0; from < len(text); {
		size, find := min(len(text)-from, chunkBytes)/vectorBytes*vectorBytes, active.findAny
		if size == 0 {
			size, find = len(text)-from, findAnyGeneric
		}
		offsets = slices.Grow(offsets, size+vectorBytes)
		offsets = offsets[:len(offsets)+find(offsets[len(offsets):cap(offsets)], text[from:from+size], from, targets)]
		from += size
	}
	return offsets
}

// CountAny returns the number of bytes of text that are in targets. text may have any length.
func CountAny(text []byte, targets *[8]byte) (count int) {
	simdLength := len(text) / vectorBytes * vectorBytes
	if simdLength > 0 {
		count = active.countAny(text[:simdLength], targets)
	}
	return count + countAnyGeneric(text[simdLength:], targets)
}

// findAnyGeneric writes base + i to offsets for each text[i] in targets, and returns the count. Every implementation
// may overwrite elements of offsets beyond that count.
func findAnyGeneric(offsets []uint32, text []byte, base int, targets *[3]byte) (found int) {
	isTarget := makeByteSet(targets[:])
	for i, char := range text {
		offsets[found] = uint32(base + i)
		found += int(isTarget[char])
	}
	return found
}

func countAnyGeneric(text []byte, targets *[8]byte) (count int) {
	isTarget := makeByteSet(targets[:])
	for _, char := range text {
		count += int(isTarget[char])
	}
	return count
}

func makeByteSet(members []byte) (set [256]uint8) {
	for _, member := range members {
		set[member] = 1
	}
	return set
}
