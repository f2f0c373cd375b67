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

#include "utils/inval.h"
#include "utils/memutils.h"

#include "guard/check/check.h"
#include "guard/tally/consult.h"
#include "util/pg_allocator.h"

/* The worst finding among all key checks. */
typedef struct CheckResult
{
	Finding finding;
	const KeyCheck *check;
	const KeyTimeline *kt;
} CheckResult;

/* One reading of a change's keys. */
typedef struct Look
{
	ReadView view;
	Probes *probes;
	bool consults; /* the tallies?  Only a change's first look does. */
} Look;

static CheckResult
worse_of(CheckResult worst, CheckResult result)
{
	return result.finding.verdict > worst.finding.verdict ? result : worst;
}

static CheckResult
undecided(Xid xid)
{
	return (CheckResult){.finding = {.verdict = VERDICT_UNDECIDED, .xid = xid}};
}

static Consultation
consult(const KeyCheck *check, Look *look)
{
	if (look->consults)
		return tallies_consult(check, &look->view);
	return (Consultation){.check = check, .finding = {.verdict = VERDICT_UNDECIDED}};
}

static CheckResult
result_of_tallies(const Consultation *consultation)
{
	return (CheckResult){consultation->finding, consultation->check, consultation->kt};
}

static CheckResult
result_of_scan(const Consultation *consultation, const KeyTimeline *kt, Look *look)
{
	if (look->consults)
		tallies_offer(consultation, kt, &look->view);
	return (CheckResult){key_check_judge(consultation->check, kt), consultation->check, kt};
}

static CheckResult
look_at_key(const KeyCheck *check, Look *look)
{
	Consultation consultation = consult(check, look);
	KeyTimeline *kt;

	if (consultation.finding.verdict != VERDICT_UNDECIDED)
		return result_of_tallies(&consultation);
	if (look->probes != NULL)
		look->probes->key_hash = key_hash(rule_key(check->rule), check->key);
	look->view.dimensions = consultation.unsettled;
	kt = key_check_read(check, &look->view, check->pins, check->growth.hull);
	look->view.dimensions = NULL;
	return result_of_scan(&consultation, kt, look);
}

/* The keys that their tallies do not settle are read together. */
static CheckResult
look_at_keys(const List *checks, Look *look, CheckResult worst)
{
	Consultation *open = palloc(list_length(checks) * sizeof(Consultation));
	List *to_scan = NIL;
	List *timelines;

	foreach_ptr (KeyCheck, check, checks)
	{
		Consultation *consultation = &open[list_length(to_scan)];

		*consultation = consult(check, look);
		if (consultation->finding.verdict == VERDICT_UNDECIDED)
			to_scan = lappend(to_scan, check);
		else
			worst = worse_of(worst, result_of_tallies(consultation));
	}
	timelines = to_scan == NIL || worst.finding.verdict == VERDICT_FULL ? NIL : key_checks_read(to_scan, &look->view);
	for (int i = 0; i < list_length(timelines); i++)
		worst = worse_of(worst, result_of_scan(&open[i], list_nth(timelines, i), look));
	return worst;
}

/* A row that is marked is hidden from the checks of all its rules, so in the gates none is taken as cleared. */
static CheckResult
look_at_derivation(const struct Derivation *derivation, Look *look, CheckResult worst)
{
	Xid blocking_xid;
	List *checks;

	if (look->probes == NULL && derivation_is_cleared(derivation))
		return worst;
	checks = derivation_checks(derivation, &look->view, look->consults, &blocking_xid);
	if (blocking_xid != NO_XID)
	{
		/* The rows that could not be read are never debited. */
		tallies_void(derivation_rule(derivation));
		worst = worse_of(worst, undecided(blocking_xid));
	}
	return look_at_keys(checks, look, worst);
}

/* There may be many, so only the timeline of one that does not fit is kept. */
static CheckResult
look_at_found_keys(const KeyCheck *check, Look *look, CheckResult worst)
{
	foreach_ptr (const Datum, key, check->find_keys(check, &look->view))
	{
		MemoryContext scratch = AllocSetContextCreate(CurrentMemoryContext, "resched key", ALLOCSET_DEFAULT_SIZES);
		MemoryContext caller = MemoryContextSwitchTo(scratch);
		KeyCheck *one = memcpy(palloc(sizeof(KeyCheck)), check, sizeof(KeyCheck));

		one->key = key;
		one->versions.dimensions = dimensions_create(&pg_allocator);
		if (worst.finding.verdict != VERDICT_FULL)
			worst = worse_of(worst, look_at_key(one, look));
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
look_at_change(const Change *change, Probes *probes, bool consults)
{
	Look look = {view_begin_in_flight(), probes, consults};
	CheckResult worst = {.finding = {.verdict = VERDICT_FITS}};

	look.view.probes = probes;
	if (change->find_blocker != NULL &&
		(worst.finding.xid = change->find_blocker(change->blocker_key, &look.view)) != NO_XID)
		worst.finding.verdict = VERDICT_UNDECIDED;
	foreach_ptr (const KeyCheck, check, change->checks)
		if (worst.finding.verdict != VERDICT_FULL)
			worst = check->find_keys != NULL ? look_at_found_keys(check, &look, worst)
											 : worse_of(worst, look_at_key(check, &look));
	foreach_ptr (const struct Derivation, derivation, change->derivations)
		if (worst.finding.verdict != VERDICT_FULL)
			worst = look_at_derivation(derivation, &look, worst);
	view_end(&look.view);
	return worst;
}

/* Others pass over a change that waits, in the past as well, so each look makes its excuses anew. */
static CheckResult
look_with_excuses(const Change *change, Probes *probes)
{
	CheckResult result = look_at_change(change, probes, false);
	Change rest = *change;
	Xid xid;

	if (result.finding.verdict == VERDICT_FITS || !history_excuse(&rest, probes, &xid))
		return result;
	result = look_at_change(&rest, probes, false);
	return xid == NO_XID ? result : worse_of(result, undecided(xid));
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
	result = look_with_excuses(change, &probes);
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

		/* A predicate's function may have been replaced meanwhile. */
		AcceptInvalidationMessages();
		result = look_in_gates(change, first_check, true);
	}
	MemoryContextSwitchTo(caller);
	return result;
}

/*
 * An excuse rests on what other rows there are, so it is made in the gates, after the tallies are void: a look that
 * stops at a full key has not debited those that follow.
 */
static CheckResult
look_first(const Change *change, bool consults)
{
	CheckResult result = look_at_change(change, NULL, consults);
	Change rest = *change;
	Xid xid;

	if (result.finding.verdict != VERDICT_FULL || result.kt->only_unwritten || !history_excuse(&rest, NULL, &xid))
		return result;
	tallies_void_change(change);
	return undecided(xid);
}

void
check_change(Change *change)
{
	bool has_checks = change->checks != NIL || change->derivations != NIL || change->is_blocked;
	bool first_check;
	Admission admission;
	CheckResult result;

	/* The row is published, so other choosers now see its devices. */
	turn_end();
	if (!has_checks && change->forced_rules == NIL)
		return;
	first_check = claim_take() && change->forced_rules == NIL;
	admission = tallies_admit(change);
	if (!has_checks ||
		(admission != MUST_CONSULT && change->derivations == NIL && !change->is_blocked && batch_clears(change)))
		return;

	result = look_first(change, admission != MUST_SCAN);
	if (result.finding.verdict == VERDICT_UNDECIDED)
		result = wait_until_decided(change, first_check);
	if (result.finding.verdict == VERDICT_FULL)
		refuse_change(change, result.check, result.kt, &result.finding);
}
