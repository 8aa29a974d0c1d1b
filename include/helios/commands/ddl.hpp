// Keeping views right through statements that are not about them.
#pragma once

#include "helios/catalog/view.hpp"

namespace helios::commands {

// In the order in which they are acted on. Dropped views go first, so that nothing else looks at them.
enum class Event : uint8_t {
    ViewDropped,
    ObjectCreated,  // detail: its catalog
    TriggerCreated,
    TriggerDropped,  // object: its table
    TriggerAltered,
    FamilyChanged,  // object: the parent; detail: the child, unless it was dropped
    RelationAltered,
    DefaultSet,  // detail: the column
    ColumnsChanged,
    TypeAltered,
    RuleCreated,
    FunctionChanged,
    SchemaAltered,
};

// A change to the catalogs that capture cannot see as rows.
struct Note {
    Event event;
    Oid object;
    Oid detail;
    auto operator<=>(const Note&) const = default;
};

// Acts on the changes to the catalogs that this subtransaction has made since the last call.
void react_to_ddl();
void install_ddl_hooks();

// `notes` are in the order of their events.
void act_on(const Vec<Note>& notes);

}  // namespace helios::commands
