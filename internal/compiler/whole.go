package compiler

import (
	"go/ast"
	"go/build"
	"go/build/constraint"
	"go/parser"
	"go/token"
	"go/types"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"golang.org/x/tools/go/packages"
)

// The loader sees a package as it is built for sourceArch. The cpu device runs
// in any build of it, tests included, so the watcher reads all of its files.

// source parses p with its tests and the files for every other machine.
func (w *watcher) source(p *packages.Package) *source {
	if s := w.parsed.sources[p.ID]; s != nil || p.Module == nil {
		return w.parsed.parse(p)
	}
	whole := *p
	whole.GoFiles, whole.Imports = nil, map[string]*packages.Package{}
	maps.Copy(whole.Imports, p.Imports)
	entries, _ := os.ReadDir(p.Dir) // the go command has just read it
	for _, entry := range entries {
		name, path := entry.Name(), filepath.Join(p.Dir, entry.Name())
		if strings.HasSuffix(name, ".go") && name[0] != '_' && name[0] != '.' && packageClause(path) == p.Name {
			whole.GoFiles = append(whole.GoFiles, path)
		}
	}
	return w.parsed.parse(&whole)
}

// lookup returns the package-level declarations that a name such as f, pkg.F or f[int] stands for in d.
func (w *watcher) lookup(d *declaration, e ast.Expr) []*declaration {
	name, selected := baseName(e)
	if name == nil || isLocal(name, d.file) || isReceiverParameter(name, d) {
		return nil
	}
	if found := d.source.members[name.Name]; len(found) > 0 {
		return found
	}
	qualifier := name.Name
	if selected == nil {
		qualifier, selected = ".", name
	}
	if !selected.IsExported() {
		return nil
	}
	if qualifier == "." || len(d.source.importsNamed(d.file, qualifier)) == 0 {
		w.listImports(d)
	}
	var found []*declaration
	for _, spec := range d.source.importsNamed(d.file, qualifier) {
		found = append(found, w.source(d.source.Imports[importPath(spec)]).members[selected.Name]...)
	}
	return found
}

// isReceiverParameter reports whether name is a type parameter of d's receiver, which the parser does not resolve.
func isReceiverParameter(name *ast.Ident, d *declaration) (is bool) {
	fn, ok := d.node.(*ast.FuncDecl)
	if !ok || fn.Recv == nil || len(fn.Recv.List) == 0 {
		return false
	}
	base, _ := baseName(fn.Recv.List[0].Type)
	for n := range ast.Preorder(fn.Recv.List[0].Type) {
		id, ok := n.(*ast.Ident)
		is = is || ok && id != base && id.Name == name.Name
	}
	return is
}

// listImports finds the packages that d's file imports and no file for sourceArch does.
func (w *watcher) listImports(d *declaration) {
	var paths []string
	for _, spec := range d.file.Imports {
		path := importPath(spec)
		if _, tried := d.source.Imports[path]; !tried && path != "C" && !d.source.standard() {
			d.source.Imports[path] = nil
			paths = append(paths, path)
		}
	}
	if len(paths) == 0 || w.err != nil {
		return
	}
	var listed []*packages.Package
	listed, w.err = w.list(paths...)
	for _, p := range listed {
		for _, path := range p.IgnoredFiles { // with no file for sourceArch, p has no name yet
			if name := packageClause(path); p.Name == "" && name != "main" && !strings.HasSuffix(name, "_test") {
				p.Name = name
			}
		}
		d.source.Imports[p.PkgPath] = p
	}
}

// inEveryBuild reports whether d's file is part of its package whatever the machine and the tags.
func inEveryBuild(d *declaration, fset *token.FileSet) bool {
	for _, group := range d.file.Comments {
		if slices.ContainsFunc(group.List, func(c *ast.Comment) bool { return constraint.IsGoBuild(c.Text) }) {
			return false
		}
	}
	path := fset.File(d.file.FileStart).Name()
	matches, _ := new(build.Context).MatchFile(filepath.Split(path)) // no suffix matches a context with no machine
	usesCgo := slices.ContainsFunc(d.file.Imports, func(spec *ast.ImportSpec) bool { return importPath(spec) == "C" })
	return matches && !usesCgo && !strings.HasSuffix(path, "_test.go")
}

// A variant is a name that does not mean the same in every build.
type variant struct {
	object types.Object
	other  token.Pos // its other declaration; none if it is of the standard library
}

// varies returns the first variant among a package-level object and all that its value and type rest on, or nil.
func (w *watcher) varies(object types.Object, seen map[types.Object]bool) *variant {
	_, isFunc := object.(*types.Func)
	if isFunc || object == nil || object.Pkg() == nil || object.Parent() != object.Pkg().Scope() || seen[object] {
		return nil
	}
	seen[object] = true
	home := w.typed.sourceAt(object.Pos())
	if home == nil {
		return nil
	}
	d := home.members[object.Name()][0]
	if home.standard() && !inEveryBuild(d, w.typed.fset) {
		return &variant{object: object}
	}
	for _, other := range w.source(home.Package).members[object.Name()] {
		sameFile := w.parsed.fset.File(other.file.FileStart).Name() == w.typed.fset.File(d.file.FileStart).Name()
		if !sameFile && !sameType(d.node, other.node) {
			return &variant{object, other.node.Pos()}
		}
	}
	for _, part := range definition(d.node, object.Name()) {
		for n := range ast.Preorder(part) {
			if id, ok := n.(*ast.Ident); ok {
				if v := w.varies(home.info.Uses[id], seen); v != nil {
					return v
				}
			}
		}
	}
	return nil
}

// sameType reports whether a and b declare a type in the same words.
func sameType(a, b ast.Node) bool {
	x, _ := a.(*ast.TypeSpec)
	y, _ := b.(*ast.TypeSpec)
	return x != nil && y != nil && x.Assign.IsValid() == y.Assign.IsValid() && types.ExprString(x.Type) == types.ExprString(y.Type)
}

// definition returns the expressions of a declaration that give name its type and its value.
func definition(node ast.Node, name string) (parts []ast.Expr) {
	var specs []ast.Spec
	switch node := node.(type) {
	case *ast.TypeSpec:
		return []ast.Expr{node.Type}
	case *ast.ValueSpec:
		specs = []ast.Spec{node}
	case *ast.GenDecl:
		specs = node.Specs
	}
	var given *ast.ValueSpec // a constant with no value repeats the last one
	for _, spec := range specs {
		spec := spec.(*ast.ValueSpec)
		if given == nil || len(spec.Values) > 0 {
			given = spec
		}
		at := slices.IndexFunc(spec.Names, func(id *ast.Ident) bool { return id.Name == name })
		if at < 0 {
			continue
		}
		if given.Type != nil {
			parts = append(parts, given.Type)
		}
		if at < len(given.Values) {
			parts = append(parts, given.Values[at])
		}
	}
	return parts
}

// packageClause returns the name of the package that a Go file belongs to, or "".
func packageClause(path string) string {
	file, err := parser.ParseFile(token.NewFileSet(), path, nil, parser.PackageClauseOnly)
	if err != nil {
		return ""
	}
	return file.Name.Name
}
