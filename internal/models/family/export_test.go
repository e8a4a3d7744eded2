package family

// IsCopied reports whether NewBlocks copied the rows, as opposed to loading them on demand.
func (b *Blocks) IsCopied() bool { return b.blocks[0].x.Values != nil }
