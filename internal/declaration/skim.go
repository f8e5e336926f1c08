package declaration

import (
	"bytes"
	"go/token"
	"io/fs"
	"slices"
	"strings"
)

// ReadFor is Read for a caller that will ask only for some names. It is several times as
// quick, since it parses only the declarations that may have one of those, on their own
// lines. It leaves out a file that has none, and reports whether the folder has any source.
func ReadFor(folder fs.FS, names []string) (files Files, found bool) {
	wanted := map[string]bool{}
	for _, name := range names {
		wanted[name[strings.LastIndexByte(name, '.')+1:]] = true
	}
	for name, text := range sources(folder) {
		found = true
		if !mayDeclare(text, wanted) {
			continue
		}
		if f, err := Parse(name, skim(text, wanted)); err == nil {
			files = append(files, f)
		}
	}
	return files, found
}

// mayDeclare reports whether any declaration in a file can have a wanted name.
func mayDeclare(text []byte, wanted map[string]bool) (may bool) {
	for end := 0; end < len(text) && !may; {
		text = text[end:]
		end, _, may = nextDeclaration(text, wanted)
	}
	return may
}

// skim empties the declarations that cannot have a wanted name.
func skim(text []byte, wanted map[string]bool) (short []byte) {
	for len(text) > 0 {
		end, keyword, may := nextDeclaration(text, wanted)
		if may || len(short) == 0 || !slices.Contains([]string{"func", "var", "const", "type"}, keyword) {
			short = append(short, text[:end]...)
		} else {
			short = append(short, text[0]) // the line break or semicolon that ends the one before
			short = append(short, "var("...)
			short = append(short, bytes.Repeat([]byte{'\n'}, bytes.Count(text[1:end], []byte{'\n'}))...)
			short = append(short, ')')
		}
		text = text[end:]
	}
	return short
}

// nextDeclaration finds the end of the first declaration in text, and its keyword. It may declare a wanted
// name if that is a function's first word outside brackets, or any other's word outside braces.
func nextDeclaration(text []byte, wanted map[string]bool) (end int, keyword string, may bool) {
	var braces, brackets int
	var named, complete bool // a name has been seen; a line break here would end it
	for i := 0; i < len(text); {
		for braces > 0 && i+1 < len(text) && !mattersInBraces[text[i]] {
			i++
		}
		c, next := text[i], i+1
		switch {
		case isWordByte(c):
			for next < len(text) && isWordByte(text[next]) {
				next++
			}
			if keyword == "" {
				keyword = string(text[i:next])
			} else if braces == 0 && (keyword != "func" || brackets == 0 && !named) {
				named, may = true, may || wanted[string(text[i:next])]
			}
			complete = braces+brackets > 0 || !token.IsKeyword(string(text[i:next]))
		case c == '\n' || c == ';':
			if braces+brackets == 0 && complete {
				return i, keyword, may
			}
		case c == ' ' || c == '\t' || c == '\r':
		case c == '/' && next < len(text) && text[next] == '/':
			next = after(text, next, "\n") - 1
		case c == '/' && next < len(text) && text[next] == '*':
			next, may = after(text, next+1, "*/"), may || complete && braces+brackets == 0 // it could end the declaration
		case c == '`':
			next, complete = after(text, next, "`"), true
		case c == '"' || c == '\'':
			for ; next < len(text) && text[next] != c; next++ {
				if text[next] == '\\' {
					next++
				}
			}
			next, complete = next+1, true
		case c == '{':
			braces, complete = braces+1, false
		case c == '}':
			braces, complete = braces-1, true
		case c == '(' || c == '[':
			brackets, complete = brackets+1, false
		case c == ')' || c == ']':
			brackets, complete = brackets-1, true
		default:
			complete = false
		}
		i = next
	}
	return len(text), keyword, may
}

// mattersInBraces holds the braces, and what can begin a comment or a literal that has one.
var mattersInBraces = [256]bool{'{': true, '}': true, '/': true, '`': true, '"': true, '\'': true}

func isWordByte(c byte) bool {
	return c|0x20-'a' < 26 || c-'0' < 10 || c == '_' || c >= 0x80
}

// after returns the place that follows the first mark from a place on, or one past the text's end.
func after(text []byte, from int, mark string) int {
	if i := bytes.Index(text[from:], []byte(mark)); i >= 0 {
		return from + i + len(mark)
	}
	return len(text) + 1
}
