/*
 * check.c
 *	  The guard's check of one change: publish, then look.
 *
 * A row is in the heap and its indexes before its check starts, so of any
 * writers that compete, the last to publish sees all the others.  If the
 * change fits whatever becomes of them, or fails whatever becomes of them,
 * one look settles it and nothing is waited for.
 *
 * Otherwise we wait for one of them, which may be about to wait for us.  To
 * rule that out, a check that is going to wait says so, by marking its change,
 * and others then take that change as not made.  It is safe because the marked
 * check looks again before it accepts.  Gates make looking and marking one
 * step, so that two checks cannot each decide to wait for the other.
 *
 * src/guard/README.md gives the rules and the reasons for them.
 */
#include "postgres.h"

#include "utils/memutils.h"

#include "guard/check/check.h"
#include "util/pg_allocator.h"

/* The worst finding among all key checks. */
typedef struct CheckResult
{
	Finding finding;
	const KeyCheck *check;
	const KeyTimeline *kt;
} CheckResult;

/* A row that is marked is hidden from the checks of all its rules, so in the gates none is taken as cleared. */
static CheckResult
look_at_derivation(const struct Derivation *derivation, ReadView *view, CheckResult worst)
{
	Xid blocking_xid = NO_XID;
	List *checks = view->probes == NULL && derivation_is_cleared(derivation)
					   ? NIL
					   : derivation_checks(derivation, view, &blocking_xid);
	List *timelines = checks == NIL ? NIL : key_checks_read(checks, view);

	if (blocking_xid != NO_XID && worst.finding.verdict == VERDICT_FITS)
		worst.finding = (Finding){.verdict = VERDICT_UNDECIDED, .xid = blocking_xid};
	for (int i = 0; i < list_length(checks); i++)
	{
		Finding finding = key_check_judge(list_nth(checks, i), list_nth(timelines, i));

		if (finding.verdict > worst.finding.verdict)
			worst = (CheckResult){finding, list_nth(checks, i), list_nth(timelines, i)};
	}
	return worst;
}

static CheckResult
look_at_key(const KeyCheck *check, ReadView *view, Probes *probes, CheckResult worst)
{
	KeyTimeline *kt;
	Finding finding;

	if (probes != NULL)
		probes->key_hash = key_hash(rule_key(check->rule), check->key);
	kt = key_check_read(check, view, check->pins, check->growth.hull);
	finding = key_check_judge(check, kt);
	return finding.verdict > worst.finding.verdict ? (CheckResult){finding, check, kt} : worst;
}

/* There may be many, so only the timeline of one that does not fit is kept. */
static CheckResult
look_at_found_keys(const KeyCheck *check, ReadView *view, Probes *probes, CheckResult worst)
{
	foreach_ptr (const Datum, key, check->find_keys(check, view))
	{
		MemoryContext scratch = AllocSetContextCreate(CurrentMemoryContext, "resched key", ALLOCSET_DEFAULT_SIZES);
		MemoryContext caller = MemoryContextSwitchTo(scratch);
		KeyCheck *one = memcpy(palloc(sizeof(KeyCheck)), check, sizeof(KeyCheck));

		one->key = key;
		one->versions.dimensions = dimensions_create(&pg_allocator);
		if (worst.finding.verdict != VERDICT_FULL)
			worst = look_at_key(one, view, probes, worst);
		MemoryContextSwitchTo(caller);
		if (worst.check != one)
			MemoryContextDelete(scratch);
	}
	return worst;
}

/*
 * Reads and judges every key of the change, under one new snapshot.  They go together, since a mark hides the
 * change from the checks of all of them.
 */
static CheckResult
look(const Change *change, Probes *probes)
{
	ReadView view = view_begin_in_flight();
	CheckResult worst = {.finding = {.verdict = VERDICT_FITS}};

	view.probes = probes;
	if (change->find_blocker != NULL &&
		(worst.finding.xid = change->find_blocker(change->blocker_key, &view)) != NO_XID)
		worst.finding.verdict = VERDICT_UNDECIDED;
	foreach_ptr (const KeyCheck, check, change->checks)
		if (worst.finding.verdict != VERDICT_FULL)
			worst = (check->find_keys != NULL ? look_at_found_keys : look_at_key)(check, &view, probes, worst);
	foreach_ptr (const struct Derivation, derivation, change->derivations)
		if (worst.finding.verdict != VERDICT_FULL)
			worst = look_at_derivation(derivation, &view, worst);
	view_end(&view);
	return worst;
}

/*
 * If nothing of ours has been accepted yet, the claim is dropped while we
 * wait, so that others may pass over all our rows and not just the marked one.
 */
static CheckResult
look_in_gates(Change *change, bool first_check, bool marked)
{
	Probes probes = probes_for(&change->marks);
	CheckResult result;

	gates_enter(change->gates, change->gate_count);
	if (marked)
	{
		claim_take();
		marks_clear(&change->marks);
	}
	result = look(change, &probes);
	if (result.finding.verdict != VERDICT_FITS)
	{
		marks_set(&change->marks);
		if (first_check)
			claim_drop();
	}
	gates_leave(change->gates, change->gate_count);
	return result;
}

/*
 * The first look was undecided.  Look again inside the gates, and wait for one transaction in the way, until it is
 * not.
 */
static CheckResult
wait_until_decided(Change *change, bool first_check)
{
	MemoryContext scratch = AllocSetContextCreate(CurrentMemoryContext, "resched look", ALLOCSET_DEFAULT_SIZES);
	MemoryContext caller;
	CheckResult result;

	change_widen(change);
	caller = MemoryContextSwitchTo(scratch);
	result = look_in_gates(change, first_check, false);
	while (result.finding.verdict == VERDICT_UNDECIDED)
	{
		MemoryContextReset(scratch);
		wait_for_xid(result.finding.xid);
		result = look_in_gates(change, first_check, true);
	}
	MemoryContextSwitchTo(caller);
	return result;
}

void
check_change(Change *change)
{
	bool first_check;
	CheckResult result;

	/* The row is published, so other choosers now see its devices. */
	turn_end();
	if (change->checks == NIL && change->derivations == NIL && !change->forced && !change->is_blocked)
		return;
	first_check = claim_take() && !change->forced;
	if (change->derivations == NIL && !change->is_blocked && (change->checks == NIL || batch_clears(change)))
		return;

	result = look(change, NULL);
	if (result.finding.verdict != VERDICT_FITS && history_excuse(change))
		result = look(change, NULL);
	if (result.finding.verdict == VERDICT_UNDECIDED)
		result = wait_until_decided(change, first_check);
	if (result.finding.verdict == VERDICT_FULL)
		refuse_change(change, result.check, result.kt, &result.finding);
}
