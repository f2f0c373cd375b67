/*
 * agreement.c
 *	  Refusing rows that the session's own queries would count otherwise than the guard does.
 *
 * The rows are read under the fixed settings and under the session's, and only their hashes are compared.  A collision
 * cannot overbook, since every check counts under the fixed ones.
 */
#include "postgres.h"

#include "common/hashfn.h"
#include "utils/datum.h"
#include "utils/lsyscache.h"

#include "guard/change/agreement.h"
#include "tables/read/fixed_settings.h"

static void
add_row(const TableDesc *desc, const RowVersion *version, void *digest)
{
	uint32 hash = hash_bytes((const unsigned char *) &version->tid, sizeof(ItemPointerData));

	if (version->toasted_in_flight || version->row_state == ROW_OWN_DELETE)
		return;
	for (int i = 0; i < desc->column_count; i++)
	{
		int16 length;
		bool by_value;

		get_typlenbyval(desc->types[i], &length, &by_value);
		hash = hash_combine(hash, version->nulls[i] ? 0 : datum_image_hash(version->values[i], by_value, length));
	}
	*(uint64 *) digest += murmurhash32(hash);
}

/* Other transactions' changes are left out, since they come and go between one reading and the next. */
static uint64
digest_rows(const TableDesc *desc, const Anchors *anchors, const ReadView *view, bool keeps_settings)
{
	ReadView settled = {.clock = view->clock,
						.snapshot = view->snapshot,
						.in_flight = view->in_flight,
						.as_committed = view->in_flight,
						.keeps_settings = keeps_settings};
	uint64 digest = 0;

	if (anchors != NULL)
		scan_anchored(desc, anchors, &settled, add_row, &digest);
	else
		scan_table(desc, &(Selection){.span = SPAN_ALWAYS}, &settled, add_row, &digest);
	return digest;
}

void
require_agreement(const TableDesc *desc, const Anchors *anchors, const ReadView *view)
{
	uint64 fixed;

	if (desc == NULL || !desc->follows_settings)
		return;
	fixed = digest_rows(desc, anchors, view, false);
	if (digest_rows(desc, anchors, view, true) != fixed)
		settings_refuse_row(desc->relid);
}
