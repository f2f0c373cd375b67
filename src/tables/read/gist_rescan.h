/*
 * gist_rescan.h
 *	  Keeping a repeated GiST scan from killing the entries of live rows.
 *
 * A scan notes the offsets of dead entries, and kills them as it leaves their page.  In many releases of PostgreSQL a
 * rescan keeps those notes, and after a split applies them to another page.  The rows there are then lost to the
 * index, and so to the guard.  Any query can do this, so every plan in the session is mended.  Opening an index with
 * window_ops loads the library, which covers a session that only reads.  No other GiST index is believed.
 */
#ifndef RESCHED_GIST_RESCAN_H
#define RESCHED_GIST_RESCAN_H

#include "executor/execdesc.h"

extern void gist_rescans_watch(void);

/* For a query that was started without the executor's hooks. */
extern void gist_rescans_mend(QueryDesc *query);

/* Of an index, given its access method and the operator families of its columns. */
extern bool rescan_can_lose_rows(Oid method, const Oid *families, int count);

#endif
