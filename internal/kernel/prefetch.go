package kernel

// planPrefetch returns the address at which a kernel starts to prefetch the block that follows x in memory, and the
// number of bytes to advance per Lanes values read. The step is 0 if x is the last block. setCount is the number of
// passes that the kernel makes over x, and prefetchedFraction the fraction of the next block already requested.
//
// The diagonal density and moment kernels are memory-bound, and the hardware prefetcher does not predict their
// strides. Each of the two requests half of the next block at a constant rate, because the CPU drops bursts.
func planPrefetch(x *Panel, setCount int, prefetchedFraction float64) (prefetch *float64, prefetchStep int) {
	blockSize := x.Columns * x.Stride
	if len(x.Values) < 2*blockSize {
		return &x.Values[0], 0
	}
	return &x.Values[blockSize+int(prefetchedFraction*float64(blockSize))], min(8*cacheLineFloats, 4*Lanes/setCount+1)
}
