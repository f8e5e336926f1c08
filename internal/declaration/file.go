package declaration

import (
	"crypto/sha256"
	"fmt"
	"go/ast"
	"go/parser"
	"go/scanner"
	"go/token"
	"slices"
	"strconv"
	"strings"
)

// A File is a parsed Go file.
type File struct {
	Name   string // without its folder
	Syntax *ast.File

	text         []byte
	positions    *token.File
	declarations map[string]*Declaration
}

// Parse reads the text of a file.
func Parse(name string, text []byte) (*File, error) {
	fset := token.NewFileSet()
	syntax, err := parser.ParseFile(fset, name, text, parser.ParseComments|parser.SkipObjectResolution)
	if err != nil {
		return nil, err
	}
	f := &File{Name: name, Syntax: syntax, text: text, positions: fset.File(syntax.FileStart), declarations: map[string]*Declaration{}}
	for _, d := range Split(syntax) {
		f.declarations[d.Name] = d
	}
	return f, nil
}

// IsFunc reports whether the file declares name as a function or a method.
func (f *File) IsFunc(name string) bool { return f.Declares(name) && f.declarations[name].Func != nil }

// Declares reports whether the file has a declaration of that name.
func (f *File) Declares(name string) bool { return f.declarations[name] != nil }

// Files are some files of one package.
type Files []*File

// Find returns the file that declares name, or nil.
func (files Files) Find(name string) *File {
	if i := slices.IndexFunc(files, func(f *File) bool { return f.Declares(name) }); i >= 0 {
		return files[i]
	}
	return nil
}

// Digest sums up the named declarations, in whichever files they stand. Imports
// gives the name of each package that they use, by its path.
func (files Files) Digest(names []string, imports map[string]string) string {
	hash := sha256.New()
	for _, name := range names {
		if f := files.Find(name); f != nil {
			hash.Write(f.meaning(f.declarations[name], imports))
		}
	}
	return fmt.Sprintf("%x", hash.Sum(nil)[:12]) // it guards against mistakes, not forgery
}

// meaning spells out a declaration's tokens, and the packages that they name.
func (f *File) meaning(d *Declaration, imports map[string]string) []byte {
	text := fmt.Appendf(nil, "%s %d\n", d.Name, d.iota)
	paths := map[string]string{} // by the name that this file uses
	for _, spec := range f.Syntax.Imports {
		path, _ := strconv.Unquote(spec.Path.Value)
		name, used := imports[path]
		if spec.Name != nil {
			name = spec.Name.Name
		}
		if used && name == "." {
			text = fmt.Appendf(text, "import . %q\n", path)
		} else if used {
			paths[name] = path
		}
	}
	if d.Func != nil && d.Func.Doc != nil {
		for _, comment := range d.Func.Doc.List {
			if strings.HasPrefix(comment.Text, "//atrium:kernel") { // its options are compiled in
				text = fmt.Appendln(text, strings.Fields(comment.Text))
			}
		}
	}
	for _, w := range f.words(d) {
		text = append(append(append(append(text, w.text...), 0), paths[w.text]...), 0)
	}
	return text
}

// A word is a token, and where it is in its file.
type word struct {
	text   string
	offset int
}

// words returns a declaration's tokens. It leaves out the comma or semicolon
// before a closing bracket, which comes and goes with a line break.
func (f *File) words(d *Declaration) (words []word) {
	for _, part := range d.Parts {
		from, to := f.positions.Offset(part.Pos()), f.positions.Offset(part.End())
		positions := token.NewFileSet().AddFile("", -1, to-from)
		words = slices.Grow(words, (to-from)/2) // nearly always enough
		var s scanner.Scanner
		s.Init(positions, f.text[from:to], nil, 0)
		for last := token.ILLEGAL; ; {
			pos, kind, text := s.Scan()
			if kind == token.EOF {
				break
			}
			if !kind.IsLiteral() {
				text = kind.String()
			}
			closes := kind == token.RPAREN || kind == token.RBRACE || kind == token.RBRACK
			if closes && (last == token.COMMA || last == token.SEMICOLON) {
				words = words[:len(words)-1]
			}
			words, last = append(words, word{text, from + positions.Offset(pos)}), kind
		}
	}
	return words
}

// TokenLines returns the line of each token of a declaration. A token's index
// names a place that no comment, and no edit elsewhere, can move.
func (f *File) TokenLines(name string) (lines []int) {
	for _, w := range f.words(f.declarations[name]) {
		lines = append(lines, f.positions.PositionFor(f.positions.Pos(w.offset), false).Line)
	}
	return lines
}
