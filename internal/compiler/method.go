package compiler

import (
	"go/ast"
	"go/token"
	"go/types"
	"maps"
	"slices"
)

// Which method a call reaches depends on the type that a value has by then, and
// an assignment can change that: a curve may become a []float32, and that a ramp.
// The watcher follows a value under each type that it may have. In an interface
// it keeps its own.

// unknownType stands for any type with the structure of t, and so with any methods.
func unknownType(t types.Type) types.Type {
	return types.NewNamed(types.NewTypeName(token.NoPos, nil, "?", nil), t.Underlying(), nil)
}

func isUnknown(t types.Type) bool {
	named, ok := t.(*types.Named)
	return ok && named.Obj().Name() == "?"
}

func isDefined(t types.Type) bool {
	_, ok := types.Unalias(t).(*types.Named)
	return ok && !isUnknown(t)
}

// assignedTypes returns the types that a value of type t may have in a variable
// that d declares with the type expression to, which is nil if it has none.
func (w *watcher) assignedTypes(d *declaration, to ast.Expr, t types.Type) []types.Type {
	if isPointer(t) { // its methods are those of what it points to
		return []types.Type{t.Underlying()}
	}
	if exact := w.assignedType(d, to, t, map[*declaration]bool{}); exact != nil {
		return []types.Type{exact}
	}
	if isDefined(t) { // it can lose its name, but not take another in the same step
		return []types.Type{t, t.Underlying()}
	}
	return []types.Type{unknownType(t)}
}

// assignedType returns the one such type, or nil if the syntax does not tell.
func (w *watcher) assignedType(d *declaration, to ast.Expr, t types.Type, seen map[*declaration]bool) types.Type {
	switch ast.Unparen(to).(type) {
	case *ast.InterfaceType:
		return t
	case *ast.ArrayType, *ast.StructType:
		return t.Underlying()
	}
	found := w.lookup(d, to)
	if len(found) == 0 || seen[found[0]] {
		return nil
	}
	d, seen[found[0]] = found[0], true
	spec, ok := d.node.(*ast.TypeSpec)
	if !ok || slices.ContainsFunc(found, func(other *declaration) bool { return !sameType(spec, other.node) }) {
		return nil
	}
	switch {
	case spec.Assign.IsValid() && len(found) > 1: // the files may import different packages by one name
		return nil
	case spec.Assign.IsValid():
		return w.assignedType(d, spec.Type, t, seen)
	case isDefined(t): // so spec declares t or an interface
		return t
	case isUnknown(t) && !isArrayOrStruct(spec.Type): // an interface would keep the unknown methods
		return nil
	}
	name := types.NewTypeName(token.NoPos, types.NewPackage(d.source.PkgPath, d.source.Name), spec.Name.Name, nil)
	return types.NewNamed(name, t.Underlying(), nil)
}

func isArrayOrStruct(e ast.Expr) bool {
	switch e.(type) {
	case *ast.ArrayType, *ast.StructType:
		return true
	}
	return false
}

// isTypeParameter reports whether e names a type parameter of fn.
func isTypeParameter(e ast.Expr, fn *ast.FuncDecl) bool {
	id, ok := e.(*ast.Ident)
	return ok && fn.Type.TypeParams != nil && declaredWithin(id, fn.Type.TypeParams)
}

// selection checks a field of m, or a call of one of its methods. As in Go, the
// name is sought in m's type and then in what that embeds, a level at a time.
func (w *watcher) selection(m mention, name string) *change {
	found, seen := false, map[types.Type]bool{}
	for level := []mention{m}; len(level) > 0; {
		var next []mention
		hides := false // the name is at this level in every build
		for _, part := range level {
			if isPointer(part.typ) {
				part.typ, part.inside = elem(part.typ), true
			}
			if seen[part.typ] {
				continue
			}
			seen[part.typ] = true
			for _, method := range w.methods(part, name) {
				if c := w.receiver(part, method); c != nil {
					return c
				}
				found, hides = true, hides || inEveryBuild(method, w.parsed.fset)
			}
			field, embedded := part.fields(name)
			if field != nil {
				if c := w.use(part.up(field.Type(), part.inside)); c != nil {
					return c
				}
				found, hides = true, true
			}
			next = append(next, embedded...)
		}
		if hides {
			return nil
		}
		level = next
	}
	// A type without a name has no methods of its own, so the value cannot have that type here.
	if _, named := types.Unalias(m.typ).(*types.Named); found || !named && !isPointer(m.typ) {
		return nil
	}
	return m.escapes()
}

// sees reports whether the code that holds m can use a name of the package at path.
func (m mention) sees(path, name string) bool {
	return token.IsExported(name) || path == m.in.source.PkgPath
}

// fields returns m's own field of that name, if any, and the parts whose members m takes on.
func (m mention) fields(name string) (named *types.Var, embedded []mention) {
	record, ok := m.typ.Underlying().(*types.Struct)
	if !ok {
		return nil, nil
	}
	for field := range record.Fields() {
		if field.Name() == name && m.sees(field.Pkg().Path(), name) {
			named = field
		}
		if field.Embedded() && !isUnknown(m.typ) { // an unknown method may hide any of them
			embedded = append(embedded, mention{m.in, m.path, field.Type(), m.inside})
		}
	}
	return named, embedded
}

// receiver follows m into one of its type's own methods.
func (w *watcher) receiver(m mention, method *declaration) *change {
	if !m.inside && !refers(m.typ) {
		return nil
	}
	field, typ := method.node.(*ast.FuncDecl).Recv.List[0], m.typ
	if _, byPointer := receiverBase(method); byPointer {
		typ = types.NewPointer(typ)
	}
	return w.parameter(m, method, field, 0, typ)
}

// methods returns the declarations of a method of m's own type. The type itself has only those that kernels reach.
func (w *watcher) methods(m mention, name string) (found []*declaration) {
	if !isDefined(m.typ) {
		return nil
	}
	object := types.Unalias(m.typ).(*types.Named).Obj()
	if object.Pkg() == nil || !m.sees(object.Pkg().Path(), name) {
		return nil
	}
	home := w.parsed.sources[object.Pkg().Path()]
	if typed := w.typed.sourceAt(object.Pos()); typed != nil {
		home = w.source(typed.Package)
	}
	for _, receiver := range slices.Sorted(maps.Keys(home.methods)) {
		for _, d := range home.methods[receiver] {
			if base, _ := receiverBase(d); base == object.Name() && d.node.(*ast.FuncDecl).Name.Name == name {
				found = append(found, d)
			}
		}
	}
	return found
}

// receiverBase returns the name of the type that a method belongs to, looking through aliases.
func receiverBase(method *declaration) (name string, byPointer bool) {
	e, members := method.node.(*ast.FuncDecl).Recv.List[0].Type, method.source.members
	for range len(members) + 1 { // aliases that nobody has checked may form a circle
		_, star := ast.Unparen(e).(*ast.StarExpr)
		base, _ := baseName(e)
		if base == nil || len(members[base.Name]) == 0 {
			break
		}
		name, byPointer = base.Name, byPointer || star
		spec, ok := members[name][0].node.(*ast.TypeSpec)
		if !ok || !spec.Assign.IsValid() {
			break
		}
		e = spec.Type
	}
	return name, byPointer
}
