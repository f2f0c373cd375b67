/*
 * gauges.c
 *	  The quotas that bear on an owner, and what they measure.
 */
#include "postgres.h"

#include "access/table.h"
#include "lib/stringinfo.h"
#include "storage/bufmgr.h"
#include "utils/datum.h"
#include "utils/timestamp.h"

#include "tables/builtin/gauges.h"
#include "util/pg_allocator.h"
#include "util/resources_datum.h"

const char *const rule_columns[RULE_GAUGES] = {"max_duration", "max_advance", "max_hold"};

/* The rows of one owner. */
typedef struct QuotaRows
{
	KeyTimeline *kt;
	List *quotas;
} QuotaRows;

static Resources
copy_resources(NullableDatum cell)
{
	return cell.isnull ? NO_RESOURCES : resources_from_datum(PointerGetDatum(PG_DETOAST_DATUM_COPY(cell.value)));
}

Quota *
quota_from_version(const TableDesc *desc, const RowVersion *version)
{
	NullableDatum period = later_cell(desc, version, QUOTA_PERIOD);
	NullableDatum zone = later_cell(desc, version, QUOTA_TIME_ZONE);
	Quota *quota = palloc(sizeof(Quota));

	*quota = (Quota){.id = DatumGetInt64(version->values[QUOTA_ID]),
					 .owner = PointerGetDatum(PG_DETOAST_DATUM_COPY(version->values[BOUND_KEY])),
					 .span = version->span,
					 .row_state = version->row_state,
					 .xid = version->xid,
					 .amount = copy_resources(version_cell(version, BOUND_AMOUNT)),
					 .hours = copy_resources(version_cell(version, BOUND_HOURS)),
					 .per_child = cell_is_true(later_cell(desc, version, QUOTA_PER_CHILD)),
					 .period = period.isnull ? NULL : period_named(TextDatumGetCString(period.value)),
					 .zone = zone_named(zone.isnull ? "UTC" : TextDatumGetCString(zone.value)),
					 .models = models_from_cell(later_cell(desc, version, QUOTA_MODELS)),
					 .exempts_preemptible = cell_is_true(later_cell(desc, version, QUOTA_EXEMPTS_PREEMPTIBLE))};
	for (int i = 0; i < RULE_GAUGES; i++)
	{
		NullableDatum rule = later_cell(desc, version, QUOTA_MAX_DURATION + i);

		if (!rule.isnull)
			quota->rules[i] = DatumGetIntervalP(datumCopy(rule.value, false, sizeof(Interval)));
	}
	return quota;
}

static void
add_quota(const TableDesc *desc, const RowVersion *version, void *state)
{
	QuotaRows *rows = state;

	if (version->toasted_in_flight)
	{
		rows->kt->blocking_xid = version->xid;
		return;
	}
	for (int column = BOUND_AMOUNT; column < desc->column_count; column++)
		if (!key_timeline_can_read(rows->kt, desc, version, column))
			return;
	rows->quotas = lappend(rows->quotas, quota_from_version(desc, version));
}

static bool
was_there_before(const List *quotas, int64 id)
{
	foreach_ptr (const Quota, quota, quotas)
		if (quota->id == id && quota->row_state != ROW_OWN_INSERT)
			return true;
	return false;
}

static List *
without_new(const List *quotas)
{
	List *kept = NIL;

	foreach_ptr (Quota, quota, quotas)
		if (was_there_before(quotas, quota->id))
			kept = lappend(kept, quota);
	return kept;
}

static List *
quotas_of(KeyTimeline *kt, Datum owner)
{
	QuotaRows rows = {kt, NIL};

	scan_table(
		kt->rule->bounds, &(Selection){.key = &owner, .key_count = 1, .span = SPAN_ALWAYS}, kt->view, add_quota, &rows);
	return rows.quotas;
}

static bool
has_row_in_state(const List *quotas, RowState row_state, Xid *xid)
{
	foreach_ptr (const Quota, quota, quotas)
	{
		if (quota->row_state == row_state)
		{
			*xid = quota->xid;
			return true;
		}
	}
	return false;
}

/* The defaults come with the loss of an owner's last row, and go with its first. */
static List *
with_defaults(KeyTimeline *kt, List *own, const List *defaults)
{
	Xid xid = NO_XID;
	bool has_now = has_row_in_state(own, ROW_OWN_INSERT, &xid);
	bool had_before = has_row_in_state(own, ROW_OWN_DELETE, &xid);
	bool may_have = has_row_in_state(own, ROW_IN_FLIGHT, &xid);
	Xid none;

	if ((has_now && had_before) || has_row_in_state(own, ROW_COMMITTED, &none))
		return own;
	foreach_ptr (const Quota, quota, defaults)
	{
		Quota *copy = memcpy(palloc(sizeof(Quota)), quota, sizeof(Quota));

		if (!state_in_stint(&copy->row_state, has_now ? ROW_OWN_DELETE : had_before ? ROW_OWN_INSERT : ROW_COMMITTED))
			continue;

		/* It takes our change and another's together to bring the default, or to keep it away. */
		if (had_before && copy->row_state == ROW_IN_FLIGHT)
			kt->hangs_on = copy->xid;
		if (may_have && (copy->row_state == ROW_OWN_INSERT || copy->row_state == ROW_OWN_DELETE))
			kt->hangs_on = xid;
		if (may_have && copy->row_state == ROW_COMMITTED)
		{
			copy->row_state = ROW_IN_FLIGHT;
			copy->xid = xid;
		}
		own = lappend(own, copy);
	}
	return own;
}

static void
append_part(StringInfo name, const char *bytes, size_t length)
{
	appendBinaryStringInfo(name, bytes, (int) length);
	appendStringInfoChar(name, '\0');
}

/* Quotas that measure alike share a gauge, so that one that replaces another can be compared with it. */
static int
dimension_of(Dimensions *dimensions, const Gauge *gauge)
{
	const Quota *quota = gauge->quota;
	const text *owner = DatumGetTextPP(gauge->account->owner->name);
	StringInfoData name;

	initStringInfo(&name);
	append_part(&name, gauge->name, strlen(gauge->name));
	append_part(&name, VARDATA_ANY(owner), VARSIZE_ANY_EXHDR(owner));
	appendStringInfo(&name, "%d %d", gauge->kind, quota->exempts_preemptible);
	if (gauge->kind < RULE_GAUGES)
		appendStringInfo(&name,
						 " %d %d " INT64_FORMAT " %s",
						 quota->rules[gauge->kind]->month,
						 quota->rules[gauge->kind]->day,
						 quota->rules[gauge->kind]->time,
						 TextDatumGetCString(quota->zone.value));
	for (int i = 0; i < quota->models.count; i++)
	{
		appendStringInfoChar(&name, '\0');
		appendStringInfoString(&name, quota->models.names[i]);
	}
	return dimensions_intern(dimensions, CLASS_GAUGE, name.data, name.len);
}

Gauge *
ledger_gauge(const Ledger *ledger, int dimension)
{
	foreach_ptr (const Account, account, ledger->accounts)
		foreach_ptr (Gauge, gauge, account->gauges)
			if (gauge->dimension == dimension)
				return gauge;
	return NULL;
}

/* "like" has all but the gauge, the role and the cap. */
static void
add_bound(KeyTimeline *kt, Bound like, Gauge gauge, Role role, Amount cap)
{
	Ledger *ledger = ledger_of(kt);

	gauge.quota = like.quota;
	gauge.dimension = dimension_of(kt->timeline.dimensions, &gauge);
	if ((like.gauge = ledger_gauge(ledger, gauge.dimension)) == NULL)
	{
		like.gauge = memcpy(palloc(sizeof(Gauge)), &gauge, sizeof(Gauge));
		gauge.account->gauges = lappend(gauge.account->gauges, like.gauge);
	}

	/* A breach is measured from the look's clock, and only for the bookings in its span. */
	if (gauge.kind < RULE_GAUGES)
		kt->untallied = bms_add_member(kt->untallied, gauge.dimension);
	like.role = role;
	like.cap = cap;
	ledger->bounds = lappend(ledger->bounds, memcpy(palloc(sizeof(Bound)), &like, sizeof(Bound)));
}

/* A quota of '0', as an amount or as hours, allows nothing in any dimension. */
static void
add_caps(KeyTimeline *kt, Bound like, Account *account, Resources caps, Role role)
{
	ResourcesReader reader = resources_reader(caps);
	Quantity cap;

	if (resources_is_bare_zero(caps))
		add_bound(kt, like, (Gauge){GAUGE_ANYTHING, "bookings", .account = account}, ROLE_LIMIT, 0);
	else
		while (resources_next(&reader, &cap))
			add_bound(
				kt, like, (Gauge){GAUGE_AMOUNT, pnstrdup(cap.name, cap.length), .account = account}, role, cap.amount);
}

static void
apply_quota(KeyTimeline *kt, Account *account, const Quota *quota, Stint stint)
{
	Bound like = {.quota = quota,
				  .span = span_intersect(quota->span, stint.span),
				  .row_state = quota->row_state,
				  .xid = quota->xid};

	if (span_is_empty(like.span) || !state_in_stint(&like.row_state, stint.change))
		return;

	/* Whether our move brings the account under this quota is not known until its transaction ends. */
	if (like.row_state == ROW_IN_FLIGHT && stint.change == ROW_OWN_INSERT)
		kt->hangs_on = like.xid;
	add_caps(kt, like, account, quota->amount, ROLE_LIMIT);
	add_caps(kt, like, account, quota->hours, ROLE_BUDGET);
	for (GaugeKind kind = 0; kind < RULE_GAUGES; kind++)
		if (quota->rules[kind] != NULL)
			add_bound(kt, like, (Gauge){kind, rule_columns[kind], .account = account}, ROLE_LIMIT, 0);
}

/* Each owner's rows are read once. */
typedef struct Reading
{
	KeyTimeline *kt;
	List *defaults;
	List *owners;
	List *quotas; /* a list for each */
} Reading;

static List *
quotas_in_force(Reading *reading, Owner *owner)
{
	List *quotas;

	for (int i = 0; i < list_length(reading->owners); i++)
		if (list_nth(reading->owners, i) == owner)
			return list_nth(reading->quotas, i);
	quotas = with_defaults(reading->kt, quotas_of(reading->kt, owner->name), reading->defaults);
	if (reading->kt->view->omits_new_quotas)
		quotas = without_new(quotas);
	reading->owners = lappend(reading->owners, owner);
	reading->quotas = lappend(reading->quotas, quotas);
	return quotas;
}

static void
apply_quotas_of_parent(Reading *reading, Account *account, Owner *parent)
{
	Tenure as_child = {0};

	foreach_ptr (const Ancestry, ancestry, owner_ancestries(account->owner, SPAN_ALWAYS))
		if (ancestry->ancestor == parent && ancestry->child == account->owner)
			tenure_add(&as_child, ancestry);
	foreach_ptr (const Quota, quota, quotas_in_force(reading, parent))
	{
		foreach_ptr (const Stint, stint, quota->per_child ? tenure_stints(&as_child) : NIL)
			apply_quota(reading->kt, account, quota, *stint);
		if (quota->per_child && as_child.hangs_on != NO_XID)
			reading->kt->hangs_on = as_child.hangs_on;
	}
}

static void
apply_quotas(Reading *reading, Account *account)
{
	List *parents = NIL;

	foreach_ptr (const Quota, quota, quotas_in_force(reading, account->owner))
		if (!quota->per_child)
			apply_quota(reading->kt, account, quota, (Stint){SPAN_ALWAYS, ROW_COMMITTED});
	for (const Edge *edge = account->owner->edges; edge != NULL; edge = edge->next)
		parents = list_append_unique_ptr(parents, edge->parent);
	foreach_ptr (Owner, parent, parents)
		apply_quotas_of_parent(reading, account, parent);
}

static Account *
account_of(Ledger *ledger, Owner *owner)
{
	Account *account;

	foreach_ptr (Account, known, ledger->accounts)
		if (known->owner == owner)
			return known;
	account = palloc0(sizeof(Account));
	account->owner = owner;
	ledger->accounts = lappend(ledger->accounts, account);
	return account;
}

/* A writer extends the table before it looks, so this misses no row that a scan would find. */
bool
has_no_quotas(const Rule *rule, const ReadView *view)
{
	Relation table = table_open(rule->bounds->relid, NoLock);
	bool is_empty = view->in_flight && RelationGetNumberOfBlocks(table) == 0;

	table_close(table, NoLock);
	return is_empty;
}

static OwnerTree *
tree_for(const KeyTimeline *kt)
{
	if (kt->view->owners != NULL)
		return kt->view->owners;
	if (kt->only_unwritten)
		return owner_tree_read_above(kt->rule->owners, rule_key(kt->rule), kt->view, kt->key[0]);
	return owner_tree_read(kt->rule->owners, rule_key(kt->rule), kt->view);
}

void
ledger_read(KeyTimeline *kt)
{
	Ledger *ledger = ledger_of(kt);
	Reading reading = {.kt = kt};

	if (has_no_quotas(kt->rule, kt->view))
		return;
	ledger->tree = tree_for(kt);
	if (ledger->tree->blocking_xid != NO_XID)
		kt->blocking_xid = ledger->tree->blocking_xid;
	foreach_ptr (const Ancestry, ancestry, owner_ancestries(owner_named(ledger->tree, kt->key[0]), SPAN_ALWAYS))
		if (ancestry->child == NULL || !kt->rule->judges_own_account)
			tenure_add(&account_of(ledger, ancestry->ancestor)->tenure, ancestry);
	reading.defaults = quotas_of(kt, CStringGetTextDatum(DEFAULT_OWNER));
	foreach_ptr (Account, account, ledger->accounts)
		apply_quotas(&reading, account);
}

const Bound *
ledger_bound(const Ledger *ledger, int dimension, Span span, bool is_budget)
{
	const Bound *tightest = NULL;

	foreach_ptr (const Bound, bound, ledger->bounds)
	{
		const Quota *quota = bound->quota;
		Span whole =
			is_budget && quota->period != NULL ? period_at(quota->period, quota->zone, span.start) : SPAN_ALWAYS;

		whole = span_intersect(whole, bound->span);
		if (bound->gauge->dimension != dimension || bound->row_state == ROW_OWN_DELETE ||
			(bound->role == ROLE_BUDGET) != is_budget ||
			!(is_budget ? whole.start == span.start && whole.end == span.end : span_overlaps(whole, span)))
			continue;
		if (tightest == NULL || bound->cap < tightest->cap)
			tightest = bound;
	}
	return tightest;
}
