package compiler

import (
	"go/ast"
	"go/constant"
	"go/token"
	"go/types"
	"maps"
	"slices"
	"strconv"

	"golang.org/x/tools/go/ssa"
)

// A table is the value of a package-level variable, or a part of one. A device
// gets its own copy, so the value must be known now and must never change.
type table struct {
	typ   types.Type
	value constant.Value // of a number or a bool
	parts []*table       // fields or elements; nil stands for zero
}

// evaluate returns the value of a package-level variable, or why a kernel cannot use it.
func (s *subset) evaluate(global *ssa.Global) (t *table, problem string) {
	name, home := global.Name(), s.sourceAt(global.Pos())
	const hint = "; a kernel can read only variables that are set to a literal of constants and never changed, so pass it as an argument"
	spec := home.members[name][0].node.(*ast.ValueSpec)
	if len(spec.Values) == len(spec.Names) {
		at := slices.IndexFunc(spec.Names, func(id *ast.Ident) bool { return id.Name == name })
		t = evaluateLiteral(spec.Values[at], elem(global.Type()), home.info)
	}
	if t == nil {
		return nil, "the value of variable " + name + " is not known until the program runs" + hint
	}
	if pos := s.findAssignment(home, name); pos.IsValid() {
		p := s.fset.Position(pos)
		return nil, "variable " + name + " is changed at " + shortPath(p.Filename) + ":" + strconv.Itoa(p.Line) + hint
	}
	return t, ""
}

func evaluateLiteral(e ast.Expr, typ types.Type, info *types.Info) *table {
	t := &table{typ: typ, value: info.Types[e].Value}
	if t.value != nil {
		return t
	}
	literal, ok := ast.Unparen(e).(*ast.CompositeLit)
	if _, isPointer := typ.Underlying().(*types.Pointer); !ok || isPointer {
		return nil
	}
	record, isStruct := typ.Underlying().(*types.Struct)
	at := 0
	for _, element := range literal.Elts {
		if pair, ok := element.(*ast.KeyValueExpr); ok {
			element = pair.Value
			if isStruct {
				at = slices.IndexFunc(slices.Collect(record.Fields()), func(f *types.Var) bool { return f.Name() == pair.Key.(*ast.Ident).Name })
			} else {
				key, _ := constant.Int64Val(constant.ToInt(info.Types[pair.Key].Value))
				at = int(key)
			}
		}
		for len(t.parts) <= at {
			t.parts = append(t.parts, nil)
		}
		if isStruct {
			t.parts[at] = evaluateLiteral(element, record.Field(at).Type(), info)
		} else {
			t.parts[at] = evaluateLiteral(element, elem(typ), info)
		}
		if t.parts[at] == nil {
			return nil
		}
		at++
	}
	return t
}

// findAssignment looks through every parsed package, kept or not, for a
// statement that changes the named variable of home.
func (l *loader) findAssignment(home *source, name string) (found token.Pos) {
	for _, id := range slices.Sorted(maps.Keys(l.sources)) {
		s := l.sources[id]
		if s.standard() {
			continue
		}
		for _, file := range s.files {
			for _, decl := range file.Decls {
				ast.Inspect(decl, func(n ast.Node) bool {
					for _, target := range assigned(n) {
						base, selected := baseName(target)
						if base == nil || found.IsValid() || declaredWithin(base, decl) {
							continue
						}
						imports := s.importsNamed(file, base.Name)
						if s == home && base.Name == name ||
							len(imports) > 0 && importPath(imports[0]) == home.PkgPath && selected != nil && selected.Name == name {
							found = target.Pos()
						}
					}
					return true
				})
			}
		}
	}
	return found
}

// assigned returns the expressions that n changes or, as flag.IntVar(&x) does,
// hands over whole to be changed.
func assigned(n ast.Node) []ast.Expr {
	switch n := n.(type) {
	case *ast.AssignStmt:
		if n.Tok != token.DEFINE {
			return n.Lhs
		}
	case *ast.RangeStmt:
		if n.Tok == token.ASSIGN {
			return []ast.Expr{n.Key, n.Value}
		}
	case *ast.IncDecStmt:
		return []ast.Expr{n.X}
	case *ast.CallExpr:
		if name, ok := n.Fun.(*ast.Ident); ok && (name.Name == "copy" || name.Name == "clear") && len(n.Args) > 0 {
			return n.Args[:1]
		}
		if base, _ := baseName(n.Fun); base != nil && base.Name == "flag" && len(n.Args) > 0 {
			if address, ok := n.Args[0].(*ast.UnaryExpr); ok && address.Op == token.AND {
				return []ast.Expr{address.X}
			}
		}
	}
	return nil
}
