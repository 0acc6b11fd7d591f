//! The code of several files, with each name resolved to one global.

use petgraph::graph::{DiGraph, NodeIndex};
use petgraph::visit::DfsPostOrder;
use rustc_hash::FxHashMap;

use super::datum::ObjectId;
use super::library::LibraryRole;
use crate::analysis::host_code::{BlockExit, Body, CodeDefinition, CodeGlobal, Operand};
use crate::analysis::walk;
use crate::facts::offload::entry::EntryKind;
use crate::facts::offload::host::is_main;
use crate::facts::{Facts, HostCode, Side, Symbols};
use crate::link::{Link, Program};

pub struct LinkedFile<'a> {
    /// Its index in [`Program::units`].
    pub unit: usize,
    pub code: &'a HostCode,
    /// For each of its globals.
    pub objects: Vec<ObjectId>,
}

pub struct LinkedGlobal<'a> {
    pub file: u32,
    pub global: &'a CodeGlobal,
    /// For a function whose code is not here, or is not what the device runs.
    pub role: Option<LibraryRole>,
    pub registration: Option<DeclareTarget>,
    /// What escapes with it.
    pub references: Vec<ObjectId>,
    /// Whether its references lead to a construct.
    pub offloads: bool,
    /// Whether they lead to a variable that can change.
    pub uses_variables: bool,
    /// Whether it is a function that returns something. A floating-point result is not followed, and does not count.
    pub has_result: bool,
    /// Roughly how many steps a call of it takes, with those of its callees.
    pub weight: usize,
}

#[derive(Clone, Copy, PartialEq)]
pub enum DeclareTarget {
    Enter,
    Link,
}

/// The index of a global is its [`ObjectId`].
pub struct LinkedCode<'a> {
    pub files: Vec<LinkedFile<'a>>,
    pub globals: Vec<LinkedGlobal<'a>>,
    /// It stands for the files that are not given, and refers to all that those could name.
    pub outside: ObjectId,
    /// The same for the files that are given, and have no offloading of their own. It names what they import.
    pub given: ObjectId,
    pub main: Option<ObjectId>,
    /// The globals that are `declare target`.
    pub declared: Vec<ObjectId>,
}

static OTHER_FILES: CodeGlobal = CodeGlobal {
    name: String::new(),
    is_local: true,
    is_weak: false,
    is_indirect: false,
    definition: CodeDefinition::Unread,
    references: Vec::new(),
};

impl<'a> LinkedGlobal<'a> {
    fn new(file: u32, global: &'a CodeGlobal) -> Self {
        Self {
            file,
            global,
            role: None,
            registration: None,
            references: Vec::new(),
            offloads: false,
            uses_variables: false,
            has_result: matches!(&global.definition, CodeDefinition::Function(body) if has_result(body)),
            weight: 0,
        }
    }

    pub fn body(&self) -> Option<&'a Body> {
        if let CodeDefinition::Function(body) = &self.global.definition { Some(body) } else { None }
    }
}

fn has_result(body: &Body) -> bool {
    body.blocks
        .iter()
        .any(|it| matches!(&it.exit, BlockExit::Return(result) if !matches!(result, Operand::Unknown)))
}

fn is_declaration(global: &CodeGlobal) -> bool {
    matches!(global.definition, CodeDefinition::DeclaredFunction { .. } | CodeDefinition::DeclaredVariable)
}

impl<'a> LinkedCode<'a> {
    /// With no link, nothing is known of the other files.
    pub fn new(program: &Program, link: Option<&Link>, files: &[(usize, &'a Facts)]) -> Self {
        let globals = vec![LinkedGlobal::new(0, &OTHER_FILES), LinkedGlobal::new(0, &OTHER_FILES)];
        let (outside, given) = (ObjectId(0), ObjectId(1));
        let mut this = Self { files: Vec::new(), globals, outside, given, main: None, declared: Vec::new() };
        let mut by_name = FxHashMap::default();
        for &(unit, facts) in files {
            this.add_file(unit, facts.get(), link, &mut by_name);
        }
        this.main = by_name.get("main").copied().filter(|&main| this[main].body().is_some());
        // Nothing calls the program's body again.
        by_name.retain(|name, _| !is_main(name));
        // A file with no offloading of its own can do harm only through what it imports.
        let others =
            link.iter().flat_map(|link| &link.units).filter(|(_, facts)| facts.get::<HostCode>().is_empty());
        let imports = others.flat_map(|(_, facts)| &facts.get::<Symbols>().undefined);
        this.globals[given.0 as usize].references =
            imports.filter_map(|name| by_name.get(name.as_str()).copied()).collect();
        this.globals[outside.0 as usize].references = by_name.into_values().collect();
        for index in given.0 as usize + 1..this.globals.len() {
            let LinkedGlobal { file, global, .. } = this.globals[index];
            let objects = &this.files[file as usize].objects;
            let role = LibraryRole::of(global);
            let is_given = || {
                link.is_some_and(|link| link.defines(&global.name))
                    || program.build.provided.definer(&global.name).is_some()
            };
            this.globals[index].references = match role {
                Some(LibraryRole::Unknown) if is_declaration(global) => {
                    vec![if is_given() { given } else { outside }]
                }
                _ => global.references.iter().map(|&other| objects[other as usize]).collect(),
            };
            this.globals[index].role = role;
        }
        for (file, (_, facts)) in files.iter().enumerate() {
            this.register(file, facts.get());
        }
        this.measure();
        this
    }

    fn add_file(
        &mut self,
        unit: usize,
        code: &'a HostCode,
        link: Option<&Link>,
        by_name: &mut FxHashMap<&'a str, ObjectId>,
    ) {
        let (file, mut objects) = (self.files.len() as u32, Vec::new());
        for global in code.globals.iter() {
            let new = ObjectId(self.globals.len() as u32);
            let id = if global.is_local { new } else { *by_name.entry(&global.name).or_insert(new) };
            let prevails = || match link.and_then(|link| link.definer(&global.name)) {
                Some(definer) if definer == unit => true,
                _ => is_declaration(self[id].global),
            };
            if id == new {
                self.globals.push(LinkedGlobal::new(file, global));
            } else if !is_declaration(global) && prevails() {
                self.globals[id.0 as usize] = LinkedGlobal::new(file, global);
            }
            objects.push(id);
        }
        self.files.push(LinkedFile { unit, code, objects });
    }

    fn register(&mut self, file: usize, side: &Side) {
        let Some(host) = side.as_host() else { return };
        let entries = host.registrations.entries.iter();
        let variables = entries.filter(|entry| entry.kind == EntryKind::Variable).map(|entry| &entry.name);
        let kinds: FxHashMap<&str, _> =
            (variables.chain(&host.listed).map(|name| (name.as_str(), DeclareTarget::Enter)))
                .chain(host.pointers.values().map(|pointer| (pointer.variable.as_str(), DeclareTarget::Link)))
                .filter(|(name, _)| !host.pointers.contains_key(*name))
                .collect();
        let LinkedFile { code, objects, .. } = &self.files[file];
        for (global, id) in code.globals.iter().zip(objects) {
            if let Some(&kind) = kinds.get(global.name.as_str()) {
                self.globals[id.0 as usize].registration = Some(kind);
                self.declared.push(*id);
            }
        }
    }

    fn measure(&mut self) {
        let mut graph = DiGraph::<(), ()>::new();
        self.globals.iter().for_each(|_| _ = graph.add_node(()));
        for (index, global) in
            self.globals.iter().enumerate().filter(|(_, global)| !is_declaration(global.global))
        {
            graph.extend_with_edges(global.references.iter().map(|other| (index as u32, other.0)));
        }
        let mut order = DfsPostOrder::empty(&graph);
        for root in graph.node_indices() {
            order.move_to(root);
            while let Some(node) = order.next(&graph) {
                let blocks = self.globals[node.index()].body().into_iter().flat_map(|body| &body.blocks);
                let callees = graph.neighbors(node).map(|other| self.globals[other.index()].weight);
                self.globals[node.index()].weight =
                    blocks.map(|it| it.steps.len()).chain(callees).fold(0, usize::saturating_add);
            }
        }
        let is_runtime =
            |node: &NodeIndex| self.globals[node.index()].global.name.starts_with("__tgt_target_");
        let callers = |node| graph.neighbors_directed(node, petgraph::Incoming);
        for node in Vec::from_iter(walk(graph.node_indices().filter(is_runtime), callers)) {
            self.globals[node.index()].offloads = true;
        }
        let may_change = |node: &NodeIndex| {
            use CodeDefinition::*;
            let definition = &self.globals[node.index()].global.definition;
            matches!(definition, Variable { is_constant: false, .. } | DeclaredVariable | Unread)
        };
        for node in Vec::from_iter(walk(graph.node_indices().filter(may_change), callers)) {
            self.globals[node.index()].uses_variables = true;
        }
    }

    pub fn ids(&self) -> impl Iterator<Item = ObjectId> + use<> {
        (0..self.globals.len() as u32).map(ObjectId)
    }

    pub fn constructors(&self) -> impl Iterator<Item = ObjectId> {
        let files = self.files.iter().zip(0..);
        files.flat_map(move |(it, file)| {
            it.code.constructors.iter().map(move |&index| self.resolve(file, index))
        })
    }

    pub fn global(&self, id: ObjectId) -> Option<&LinkedGlobal<'a>> {
        self.globals.get(id.0 as usize)
    }

    /// What this file's global of this index stands for, past any alias.
    pub fn resolve(&self, file: u32, index: u32) -> ObjectId {
        let id = self.files[file as usize].objects[index as usize];
        match self[id].global.definition {
            CodeDefinition::Alias(target) => self.files[self[id].file as usize].objects[target as usize],
            _ => id,
        }
    }
}

impl<'a> std::ops::Index<ObjectId> for LinkedCode<'a> {
    type Output = LinkedGlobal<'a>;

    fn index(&self, id: ObjectId) -> &Self::Output {
        &self.globals[id.0 as usize]
    }
}
