package plot

// Text is up to eight characters, the last one in the lowest byte.
type Text uint64

// The size of a character in pixels, with the gap that follows it.
const (
	CharWidth  = 6 * textScale
	CharHeight = 7 * textScale
	textScale  = 2
)

// Metres returns a whole number of metres as text.
func Metres(n uint32) Text {
	text := Text(' '<<8 | 'm')
	for shift := uint32(16); shift < 64 && (n > 0 || shift == 16); shift += 8 {
		text |= Text('0'+n%10) << shift
		n /= 10
	}
	return text
}

// Covers reports whether the text inks the pixel (x, y), counted from its top
// right corner: x is negative within the text.
func (t Text) Covers(x, y int32) bool {
	if x >= 0 || x < -8*CharWidth || y < 0 || y >= CharHeight {
		return false
	}
	back := uint32(-1-x) / textScale
	column := back % 6 // from the right; 0 is the gap
	rows := glyph(uint8(t >> (back / 6 * 8)))
	return column > 0 && rows>>((6-uint32(y)/textScale)*5+column-1)&1 != 0
}

// glyph returns seven rows of five pixels, from the top.
func glyph(c uint8) uint64 {
	switch c {
	case '0':
		return 0b01110_10001_10011_10101_11001_10001_01110
	case '1':
		return 0b00100_01100_00100_00100_00100_00100_01110
	case '2':
		return 0b01110_10001_00001_00010_00100_01000_11111
	case '3':
		return 0b11110_00001_00001_01110_00001_00001_11110
	case '4':
		return 0b00010_00110_01010_10010_11111_00010_00010
	case '5':
		return 0b11111_10000_11110_00001_00001_10001_01110
	case '6':
		return 0b00110_01000_10000_11110_10001_10001_01110
	case '7':
		return 0b11111_00001_00010_00100_01000_01000_01000
	case '8':
		return 0b01110_10001_10001_01110_10001_10001_01110
	case '9':
		return 0b01110_10001_10001_01111_00001_00010_01100
	case '-':
		return 0b00000_00000_00000_01110_00000_00000_00000
	case '.':
		return 0b00000_00000_00000_00000_00000_01100_01100
	case '/':
		return 0b00001_00001_00010_00100_01000_10000_10000
	case 'm':
		return 0b00000_00000_11010_10101_10101_10101_10101
	case 's':
		return 0b00000_00000_01111_10000_01110_00001_11110
	case 'd':
		return 0b00001_00001_01111_10001_10001_10001_01111
	case 'B':
		return 0b11110_10001_10001_11110_10001_10001_11110
	}
	return 0
}
