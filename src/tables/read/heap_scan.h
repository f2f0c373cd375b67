/*
 * heap_scan.h
 *	  Reading a table's rows straight from its tables, below row security.
 */
#ifndef RESCHED_HEAP_SCAN_H
#define RESCHED_HEAP_SCAN_H

#include "executor/tuptable.h"

#include "tables/read/index_scan.h"
#include "tables/read/visibility.h"

/* Visits each selected version that counts under the view. */
extern void scan_table(const TableDesc *desc, const Selection *selection, const ReadView *view, VersionVisitor visit,
					   void *state);

/*
 * Reads a row that a trigger on one of the table's tables was given, into a
 * version that has its state.  Returns false if the row holds nothing.
 */
extern bool version_of_row(const TableDesc *desc, Oid relid, TupleTableSlot *row, RowVersion *version);

/* For a version that has its values and state.  Gives it its span, and returns whether it is to be visited. */
extern bool version_is_selected(const TableDesc *desc, const Selection *selection, const ReadView *view,
								RowVersion *version);

/* False if the value must not be detoasted. */
extern bool version_can_read(const TableDesc *desc, const RowVersion *version, int column);

#endif
