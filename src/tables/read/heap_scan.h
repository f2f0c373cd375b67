/*
 * heap_scan.h
 *	  Reading a source's rows straight from its tables, below row security.
 */
#ifndef RESCHED_TABLES_READ_HEAP_SCAN_H
#define RESCHED_TABLES_READ_HEAP_SCAN_H

#include "executor/tuptable.h"

#include "tables/read/index_scan.h"
#include "tables/read/visibility.h"

typedef void (*VersionVisitor)(const Source *source, const Version *version, void *state);
typedef void (*PageVisitor)(const Source *source, const Version *const *versions, int count, void *state);

/* Visits each selected version that counts under the reading. */
extern void scan_source(const Source *source, const Selection *selection, const Reading *reading, VersionVisitor visit,
						void *state);

/* The same, with up to MaxHeapTuplesPerPage versions at a time. */
extern void scan_source_pages(const Source *source, const Selection *selection, const Reading *reading,
							  PageVisitor visit, void *state);

/*
 * Reads a row that a trigger on one of the source's tables was given, into a
 * version that has its standing.  Returns false if the row holds nothing.
 */
extern bool version_of_row(const Source *source, Oid relid, TupleTableSlot *row, Version *version);

/* False if the value must not be detoasted. */
extern bool version_can_read(const Source *source, const Version *version, int column);

#endif
