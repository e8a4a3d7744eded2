package floattext

import "encoding/binary"

// Skip returns the end of the JSON number at text[start], or start if there is none. It is Scan without the value.
func Skip(text []byte, start int) int {
	firstDigit := start
	if firstDigit < len(text) && text[firstDigit] == '-' {
		firstDigit++
	}
	end := firstDigit
	for end < len(text) && IsDigit(text[end]) {
		end++
	}
	if end == firstDigit || end > firstDigit+1 && text[firstDigit] == '0' {
		return start
	}
	if end+1 < len(text) && text[end] == '.' && IsDigit(text[end+1]) {
		end = skipDigits(text, end+1)
	}
	if end+1 < len(text) && text[end]|0x20 == 'e' {
		_, length := scanExponent(text[end+1:])
		if length == 0 {
			return start
		}
		end += 1 + length
	}
	return end
}

func skipDigits(text []byte, offset int) int {
	for ; offset+8 <= len(text); offset += 8 {
		digitCount := countLeadingDigits(binary.LittleEndian.Uint64(text[offset:]) ^ '0'*byteOnes)
		if digitCount < 8 {
			return offset + digitCount
		}
	}
	for offset < len(text) && IsDigit(text[offset]) {
		offset++
	}
	return offset
}
