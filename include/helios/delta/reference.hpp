// A join of changed rows to a unique key of a changed input, as of the lines of a new order to that order.
// Where a key is in that input's change, what the input held for it before is in the change too, and the table
// need not be asked. Private to src/delta/.
#pragma once

#include "helios/delta/run.hpp"

namespace helios::delta {

class Reference {
public:
    // Null unless `quals` equate a whole key of `input` to some of `columns`, and the input's change is in memory.
    static const Reference* find(Run& run, const Exprs& columns, ir::Rel* input, const Exprs& quals);

    // What the input held for the keys in its change.
    const Change& removed() const { return removed_; }

    // Rows with a key for which the input held nothing are in neither part.
    struct Parts {
        Change meeting_table;
        Change meeting_removed;
    };

    // `rows` have the `columns` that find() was given.
    Parts split(Fn<void(ChangeSink)> rows) const;

    // A column of the key, and the one that refers to it.
    struct Pair {
        Expr* own;
        Expr* referring;
        Oid equality;
    };

    Reference(Run& run, const Exprs& columns, ir::Rel* input, const Term& change, const Vec<Pair>& pairs);

private:
    // Takes a key out of rows, with its integers made bigints so that those of any width compare.
    class KeyReader {
    public:
        KeyReader(const Exprs& columns, const Vec<Pair>& pairs, Expr* Pair::* side);
        Row operator()(Row row) const;

    private:
        Vec<int> places_;
        Vec<Oid> types_;
        Row key_;
    };

    Run& run_;
    Exprs columns_;
    KeyReader referring_key_;
    Vec<pg::Type> key_types_;
    aggregate::Identity identity_;
    aggregate::Grouper changed_keys_;
    aggregate::Grouper removed_keys_;
    Change removed_;
};

}  // namespace helios::delta
