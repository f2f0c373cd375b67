/*
 * owner_history.c
 *	  Keeping what an owner has used with those that it was beneath at the time.
 */
#include "postgres.h"

#include "access/htup_details.h"
#include "catalog/pg_type.h"
#include "utils/array.h"
#include "utils/datum.h"
#include "utils/rel.h"
#include "utils/timestamp.h"

#include "guard/booking/booking.h"
#include "guard/triggers/triggers.h"
#include "tables/builtin/owner_tree.h"
#include "util/version_check.h"

VERSIONED_FUNCTION(resched_keep_owner_history);

static bool
cells_are_equal(const RowVersion *one, const RowVersion *other, int column)
{
	if (one->nulls[column] || other->nulls[column])
		return one->nulls[column] && other->nulls[column];
	return datum_image_eq(one->values[column], other->values[column], false, -1);
}

static void
note_elapsed(const TableDesc *desc, const RowVersion *version, void *found)
{
	*(bool *) found |= state_of(version) == STATE_CONFIRMED;
}

/* Its own, or those of any that has ever been beneath it. */
static bool
has_used_anything(const Rule *rule, Datum name)
{
	ReadView view = view_begin_committed();
	OwnerTree *tree = owner_tree_read(rule->owners, rule_key(rule), &view);
	const Owner *top = owner_named(tree, name);
	bool found = false;

	foreach_ptr (Owner, owner, tree->owners)
		foreach_ptr (const Ancestry, ancestry, owner_ancestries(owner, (Span){INSTANT_MIN, history_end()}))
			if (ancestry->ancestor == top && !found)
				scan_table(rule->loads,
						   &(Selection){.key = &owner->name, .key_count = 1, .span = ancestry->span},
						   &view,
						   note_elapsed,
						   &found);
	view_end(&view);
	return found;
}

static void
require_no_past(const Rule *rule, const RowVersion *old)
{
	if ((!old->nulls[OWNER_PARENT] || !old->nulls[OWNER_FORMER_PARENTS]) &&
		has_used_anything(rule, old->values[OWNER_NAME]))
		ereport(ERROR,
				errcode(ERRCODE_RESTRICT_VIOLATION),
				errmsg("owner \"%s\" has used time that counts for those above it",
					   TextDatumGetCString(old->values[OWNER_NAME])),
				errhint("Keep the row, and set its parent to null."));
}

static Datum
with_element(NullableDatum array, NullableDatum element, Oid type)
{
	ArrayBuildState *elements = initArrayResult(type, CurrentMemoryContext, true);
	ArrayIterator earlier = array.isnull ? NULL : array_create_iterator(DatumGetArrayTypeP(array.value), 0, NULL);
	NullableDatum cell;

	while (earlier != NULL && array_iterate(earlier, &cell.value, &cell.isnull))
		accumArrayResult(elements, cell.value, cell.isnull, type, CurrentMemoryContext);
	return makeArrayResult(accumArrayResult(elements, element.value, element.isnull, type, CurrentMemoryContext),
						   CurrentMemoryContext);
}

static HeapTuple
record_move(const TriggerData *trigger, const TableDesc *desc, const RowVersion *old)
{
	const AttrNumber *attnums = ((const Leaf *) linitial(desc->leaves))->attnums;
	int columns[] = {attnums[OWNER_FORMER_PARENTS], attnums[OWNER_MOVED_AT]};
	Datum values[] = {with_element(version_cell(old, OWNER_FORMER_PARENTS), version_cell(old, OWNER_PARENT), TEXTOID),
					  with_element(version_cell(old, OWNER_MOVED_AT),
								   (NullableDatum){TimestampTzGetDatum(history_end()), false},
								   TIMESTAMPTZOID)};

	return heap_modify_tuple_by_cols(trigger->tg_newtuple,
									 RelationGetDescr(trigger->tg_relation),
									 lengthof(columns),
									 columns,
									 values,
									 (bool[]){false, false});
}

/* BEFORE each update or delete of owners.  A writer who sets the history as well is correcting it. */
Datum
resched_keep_owner_history(PG_FUNCTION_ARGS)
{
	TriggerData *trigger = trigger_fired(fcinfo, TRIGGER_EVENT_BEFORE | TRIGGER_EVENT_ROW);
	const Rule *rule = &builtin_rules()->quotas;
	Oid relid = RelationGetRelid(trigger->tg_relation);
	bool is_update = TRIGGER_FIRED_BY_UPDATE(trigger->tg_event);
	RowVersion old = {.row_state = ROW_OWN_DELETE};
	RowVersion new = {.row_state = ROW_OWN_INSERT};

	if (rule->owners == NULL)
		elog(ERROR, "table resched.owners is missing");
	if (relid != rule->owners->relid || TRIGGER_FIRED_BY_INSERT(trigger->tg_event))
		refuse_misplaced_trigger(trigger);
	require_last_trigger(trigger);
	(void) version_of_row(rule->owners, relid, trigger->tg_trigslot, &old);
	if (is_update)
		(void) version_of_row(rule->owners, relid, trigger->tg_newslot, &new);
	if (!is_update || !cells_are_equal(&old, &new, OWNER_NAME))
		require_no_past(rule, &old);
	if (!is_update)
		return PointerGetDatum(trigger->tg_trigtuple);
	if (cells_are_equal(&old, &new, OWNER_PARENT) || !cells_are_equal(&old, &new, OWNER_FORMER_PARENTS) ||
		!cells_are_equal(&old, &new, OWNER_MOVED_AT))
		return PointerGetDatum(trigger->tg_newtuple);
	return PointerGetDatum(record_move(trigger, rule->owners, &old));
}
