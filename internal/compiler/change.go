package compiler

import (
	"go/ast"
	"go/token"
	"go/types"
	"slices"

	"golang.org/x/tools/go/packages"
)

// A watcher proves that a package never changes one of its unexported variables.
// It follows each mention, and each pointer or slice taken from one, through local
// variables and direct calls. What it cannot follow counts as a change.
//
// It goes by syntax and the variable's own type, since most of a package is never
// type-checked, and it parses anew, since the loader cuts down what it has parsed.
type watcher struct {
	typed, parsed *loader
	list          lister
	err           error // of list
	followed      map[alias]bool
}

// An alias is a local variable that may refer to the watched one.
type alias struct {
	declared       token.Pos
	typ, structure string
}

// A change is a place that writes to the watched variable, or may lead to that.
type change struct {
	pos     token.Pos
	certain bool
}

// A mention is an expression that stands for the watched variable, a part of it, or something that refers to it.
type mention struct {
	in     *declaration
	path   []ast.Node // from in.node down to the expression
	typ    types.Type
	inside bool // the expression is the variable's own memory
}

func (m mention) expr() ast.Node   { return m.path[len(m.path)-1] }
func (m mention) parent() ast.Node { return m.path[len(m.path)-2] }
func (m mention) escapes() *change { return &change{m.expr().Pos(), false} }
func (m mention) written() *change { return &change{m.expr().Pos(), true} }

// up moves to the enclosing expression.
func (m mention) up(typ types.Type, inside bool) mention {
	return mention{m.in, m.path[:len(m.path)-1], typ, inside}
}

func (m mention) indexIn(list []ast.Expr) int { return slices.Index(list, m.expr().(ast.Expr)) }

func newWatcher(typed *loader, list lister) *watcher {
	return &watcher{typed: typed, parsed: newLoader(), list: list}
}

// find returns the first change of a package-level variable of p, or nil.
func (w *watcher) find(p *packages.Package, name string, typ types.Type) *change {
	w.followed = map[alias]bool{}
	s := w.source(p)
	for _, file := range s.files {
		for _, decl := range file.Decls {
			isIt := func(id *ast.Ident) bool { return id.Name == name && !isLocal(id, file) }
			if c := w.mentions(&declaration{s, file, decl}, isIt, typ, true); c != nil {
				return c
			}
		}
	}
	return nil
}

func isLocal(id *ast.Ident, file *ast.File) bool {
	return id.Obj != nil && id.Obj != file.Scope.Lookup(id.Name)
}

// mentions checks each use of a name within d.
func (w *watcher) mentions(d *declaration, isIt func(*ast.Ident) bool, typ types.Type, inside bool) (c *change) {
	ast.PreorderStack(d.node, nil, func(n ast.Node, stack []ast.Node) bool {
		if id, ok := n.(*ast.Ident); ok && c == nil && isIt(id) {
			c = w.use(mention{d, append(slices.Clone(stack), n), typ, inside})
		}
		return c == nil
	})
	return c
}

// follow checks the uses of a local variable of d, which is given a value of type typ.
func (w *watcher) follow(d *declaration, local *ast.Ident, typ types.Type) *change {
	if local.Name == "_" {
		return nil
	}
	key := alias{local.Obj.Pos(), typ.String(), typ.Underlying().String()}
	if w.followed[key] {
		return nil
	}
	w.followed[key] = true
	return w.mentions(d, func(id *ast.Ident) bool { return id.Obj == local.Obj }, typ, false)
}

// use checks what is done with m as a place: selecting a part, taking its address, or assigning to it.
func (w *watcher) use(m mention) *change {
	if !m.inside && !refers(m.typ) {
		return nil
	}
	e, assigned := m.expr(), false
	switch parent := m.parent().(type) {
	case *ast.ParenExpr:
		return w.use(m.up(m.typ, m.inside))
	case *ast.StarExpr:
		if isPointer(m.typ) {
			return w.use(m.up(elem(m.typ), true))
		}
	case *ast.SelectorExpr:
		if parent.Sel == e {
			return nil
		}
		return w.selection(m, parent.Sel.Name)
	case *ast.IndexExpr:
		if item := itemOf(m.typ); parent.X == e && item != nil {
			return w.use(m.up(item, m.inside || isSlice(m.typ) || isPointer(m.typ)))
		}
	case *ast.SliceExpr:
		if parent.X == e && isSlice(m.typ) {
			return w.use(m.up(m.typ, false))
		} else if item := itemOf(m.typ); parent.X == e && item != nil {
			return w.use(m.up(types.NewSlice(item), false))
		}
	case *ast.UnaryExpr:
		if parent.Op == token.AND && m.inside {
			return w.use(m.up(types.NewPointer(m.typ), false))
		}
	case *ast.AssignStmt:
		assigned = m.indexIn(parent.Lhs) >= 0
	case *ast.RangeStmt:
		assigned = parent.X != e
	case *ast.IncDecStmt:
		assigned = true
	}
	switch {
	case assigned && m.inside:
		return m.written()
	case assigned || !refers(m.typ):
		return nil
	}
	return w.value(m)
}

// value checks where a value goes that refers to the watched variable.
func (w *watcher) value(m mention) *change {
	switch parent := m.parent().(type) {
	case *ast.BinaryExpr, *ast.FuncDecl: // a comparison, or a method of the same name
		return nil
	case *ast.KeyValueExpr:
		if parent.Key == m.expr() && !types.Comparable(m.typ) { // so it names a field
			return nil
		}
	case *ast.Field: // its declaration; a named result goes to the caller
		if fn, ok := m.path[len(m.path)-4].(*ast.FuncType); !ok || fn.Results != m.path[len(m.path)-3] {
			return nil
		}
	case *ast.ValueSpec:
		if at := m.indexIn(parent.Values); at >= 0 && len(parent.Names) == len(parent.Values) {
			return w.assign(m, parent.Names[at], m.typ)
		} else if at < 0 {
			return nil
		}
	case *ast.AssignStmt:
		if len(parent.Lhs) == len(parent.Rhs) {
			return w.assign(m, parent.Lhs[m.indexIn(parent.Rhs)], m.typ)
		}
	case *ast.RangeStmt:
		if item := itemOf(m.typ); item != nil && parent.Value != nil && refers(item) {
			return w.assign(m, parent.Value, item)
		}
		return nil
	case *ast.CallExpr:
		if at := m.indexIn(parent.Args); at >= 0 {
			return w.argument(m, parent, at)
		}
	}
	return m.escapes()
}

// assign follows a value into a local variable.
func (w *watcher) assign(m mention, to ast.Expr, typ types.Type) *change {
	id, ok := to.(*ast.Ident)
	switch {
	case ok && id.Name == "_":
		return nil
	case !ok || !isLocal(id, m.in.file):
		return m.escapes()
	}
	var declared ast.Expr
	switch decl := id.Obj.Decl.(type) {
	case *ast.Field:
		declared = decl.Type
	case *ast.ValueSpec:
		declared = decl.Type
	}
	if declared == nil && id.Pos() == id.Obj.Pos() || reslices(m, id) && typ == m.typ {
		return w.follow(m.in, id, typ)
	}
	for _, typ := range w.assignedTypes(m.in, declared, typ) {
		if c := w.follow(m.in, id, typ); c != nil {
			return c
		}
	}
	return nil
}

// reslices reports whether m is a slice of local, as in s = s[1:].
func reslices(m mention, local *ast.Ident) bool {
	slice, ok := m.expr().(*ast.SliceExpr)
	if !ok {
		return false
	}
	id, ok := slice.X.(*ast.Ident)
	return ok && id.Obj == local.Obj
}

// argument follows m into a function that is called by its name.
func (w *watcher) argument(m mention, call *ast.CallExpr, at int) *change {
	if name, _ := baseName(call.Fun); name == nil || isLocal(name, m.in.file) {
		return m.escapes()
	}
	callees := w.lookup(m.in, call.Fun)
	if len(callees) == 0 {
		return builtinChange(m, call, at)
	}
	for _, callee := range callees {
		fn, ok := callee.node.(*ast.FuncDecl)
		if !ok {
			return m.escapes()
		}
		field, index := parameterAt(fn, at)
		if field == nil {
			return m.escapes()
		}
		possible := []types.Type{m.typ}
		if inferred := isDefined(m.typ) && isTypeParameter(field.Type, fn) && !hasTypeArguments(call); !inferred {
			possible = w.assignedTypes(callee, field.Type, m.typ)
		}
		for _, typ := range possible {
			if c := w.parameter(m, callee, field, index, typ); c != nil {
				return c
			}
		}
	}
	return nil
}

func hasTypeArguments(call *ast.CallExpr) bool {
	switch ast.Unparen(call.Fun).(type) {
	case *ast.IndexExpr, *ast.IndexListExpr:
		return true
	}
	return false
}

// parameterAt returns the field that declares a parameter, and its index there. A variadic one has no field.
func parameterAt(fn *ast.FuncDecl, at int) (*ast.Field, int) {
	for _, field := range fn.Type.Params.List {
		if _, variadic := field.Type.(*ast.Ellipsis); !variadic && at < max(len(field.Names), 1) {
			return field, at
		}
		at -= max(len(field.Names), 1)
	}
	return nil, 0
}

// parameter follows m into a callee. What another package does with it is laid at the call.
func (w *watcher) parameter(m mention, callee *declaration, field *ast.Field, index int, typ types.Type) *change {
	switch {
	case !refers(typ):
		return nil
	case callee.node.(*ast.FuncDecl).Body == nil:
		return m.escapes()
	case len(field.Names) == 0:
		return nil
	}
	c := w.follow(callee, field.Names[index], typ)
	if c != nil && callee.source != m.in.source {
		c.pos = m.expr().Pos()
	}
	return c
}

func builtinChange(m mention, call *ast.CallExpr, at int) *change {
	name := types.ExprString(call.Fun)
	switch item := itemOf(m.typ); {
	case name == "len" || name == "cap":
		return nil
	case at == 0 && (name == "copy" || name == "clear"):
		return m.written()
	case at == 1 && (name == "copy" || name == "append" && call.Ellipsis.IsValid()) && item != nil && !refers(item):
		return nil
	}
	return m.escapes()
}

// itemOf returns the element type of what can be indexed, or nil.
func itemOf(t types.Type) types.Type {
	if isPointer(t) {
		t = elem(t)
	}
	switch t.Underlying().(type) {
	case *types.Array, *types.Slice:
		return elem(t)
	}
	return nil
}

// refers reports whether a copy of a value of type t may share memory with it.
func refers(t types.Type) bool {
	switch u := t.Underlying().(type) {
	case *types.Basic:
		return false
	case *types.Array:
		return refers(u.Elem())
	case *types.Struct:
		return slices.ContainsFunc(fieldsOf(u), func(field *types.Var) bool { return refers(field.Type()) })
	}
	return true
}
