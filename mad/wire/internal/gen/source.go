package main

import (
	"go/ast"
	"go/parser"
	"go/token"
	"path/filepath"
	"strings"
)

// A source is what the schema needs of packages wire and mad. It comes from
// syntax alone, since wire does not compile until its code is generated.
type source struct {
	files     *token.FileSet
	types     map[string]ast.Expr // by the name that wire knows them by
	variables map[string]string   // wire's, by their name in lower case
	marked    []markedType
}

type markedType struct {
	spec      *ast.TypeSpec
	directive string
}

func readSource(dir string) (*source, error) {
	s := &source{files: token.NewFileSet(), types: map[string]ast.Expr{}, variables: map[string]string{}}
	if err := s.readPackage(filepath.Join(dir, ".."), "mad."); err != nil {
		return nil, err
	}
	return s, s.readPackage(dir, "")
}

func (s *source) readPackage(dir, qualifier string) error {
	paths, err := filepath.Glob(filepath.Join(dir, "*.go"))
	if err != nil {
		return err
	}
	for _, path := range paths {
		if strings.HasSuffix(path, "_test.go") || strings.HasPrefix(filepath.Base(path), "z") {
			continue
		}
		file, err := parser.ParseFile(s.files, path, nil, parser.ParseComments|parser.SkipObjectResolution)
		if err != nil {
			return err
		}
		for _, decl := range file.Decls {
			if decl, ok := decl.(*ast.GenDecl); ok {
				s.declare(decl, qualifier)
			}
		}
	}
	return nil
}

func (s *source) declare(decl *ast.GenDecl, qualifier string) {
	for _, spec := range decl.Specs {
		switch spec := spec.(type) {
		case *ast.ValueSpec:
			if name := spec.Names[0].Name; qualifier == "" {
				s.variables[strings.ToLower(name)] = name
			}
		case *ast.TypeSpec:
			s.types[qualifier+spec.Name.Name] = spec.Type
			if decl.Doc == nil {
				continue
			}
			for _, comment := range decl.Doc.List {
				if directive, ok := strings.CutPrefix(comment.Text, "//wire:"); ok {
					s.marked = append(s.marked, markedType{spec, directive})
				}
			}
		}
	}
}
