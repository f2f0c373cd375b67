/*
 * catalog.c
 *	  Finding resched's own objects, whatever the search path.
 */
#include "postgres.h"

#include "access/htup_details.h"
#include "catalog/namespace.h"
#include "catalog/pg_am.h"
#include "catalog/pg_opclass.h"
#include "catalog/pg_operator.h"
#include "catalog/pg_proc.h"
#include "catalog/pg_type.h"
#include "utils/builtins.h"
#include "utils/catcache.h"
#include "utils/guc.h"
#include "utils/lsyscache.h"
#include "utils/syscache.h"

#include "ledger/catalog.h"

static Oid
our_schema(void)
{
	return get_namespace_oid("resched", false);
}

Oid
builtin_table(const char *name)
{
	Oid relid = get_relname_relid(name, our_schema());

	if (!OidIsValid(relid))
		ereport(ERROR,
				errcode(ERRCODE_UNDEFINED_TABLE),
				errmsg("table resched.%s does not exist", name),
				errhint("Run SELECT resched.setup() to create the tables."));
	return relid;
}

Oid
resources_type(void)
{
	return GetSysCacheOid2(TYPENAMENSP, Anum_pg_type_oid, CStringGetDatum("resources"), ObjectIdGetDatum(our_schema()));
}

Oid
hashed_text_family(void)
{
	return get_opclass_family(GetSysCacheOid3(CLAAMNAMENSP,
											  Anum_pg_opclass_oid,
											  ObjectIdGetDatum(GIST_AM_OID),
											  CStringGetDatum("text_hash_ops"),
											  ObjectIdGetDatum(our_schema())));
}

Oid
internal_function(const char *name)
{
	Oid schema = get_namespace_oid("resched_internal", false);
	CatCList *namesakes = SearchSysCacheList1(PROCNAMEARGSNSP, CStringGetDatum(name));
	Oid function = InvalidOid;

	for (int i = 0; i < namesakes->n_members; i++)
	{
		Form_pg_proc form = (Form_pg_proc) GETSTRUCT(&namesakes->members[i]->tuple);

		if (form->pronamespace == schema)
			function = form->oid;
	}
	ReleaseSysCacheList(namesakes);
	return function;
}

char *
qualified_name(Oid relid)
{
	return quote_qualified_identifier(get_namespace_name(get_rel_namespace(relid)), get_rel_name(relid));
}

char *
qualified_operator(Oid operator_oid)
{
	HeapTuple tuple = SearchSysCache1(OPEROID, ObjectIdGetDatum(operator_oid));
	Form_pg_operator form;
	char *name;

	if (!HeapTupleIsValid(tuple))
		elog(ERROR, "cache lookup failed for operator %u", operator_oid);
	form = (Form_pg_operator) GETSTRUCT(tuple);
	name =
		psprintf("OPERATOR(%s.%s)", quote_identifier(get_namespace_name(form->oprnamespace)), NameStr(form->oprname));
	ReleaseSysCache(tuple);
	return name;
}

int
exact_output_begin(void)
{
	int level = NewGUCNestLevel();

	set_config_option("datestyle", "ISO", PGC_USERSET, PGC_S_SESSION, GUC_ACTION_SAVE, true, 0, false);
	set_config_option("extra_float_digits", "3", PGC_USERSET, PGC_S_SESSION, GUC_ACTION_SAVE, true, 0, false);
	return level;
}

void
exact_output_end(int level)
{
	AtEOXact_GUC(true, level);
}

static char *
exact_text(Oid output, Datum value)
{
	int level = exact_output_begin();
	char *text = OidOutputFunctionCall(output, value);

	exact_output_end(level);
	return text;
}

Datum
convert_by_text(Datum value, Oid given, Oid wanted)
{
	Oid output;
	Oid input;
	Oid parameter;
	bool is_varlena;

	if (given == wanted)
		return value;
	getTypeOutputInfo(given, &output, &is_varlena);
	getTypeInputInfo(wanted, &input, &parameter);
	return OidInputFunctionCall(
		input, wanted == TEXTOID ? OidOutputFunctionCall(output, value) : exact_text(output, value), parameter, -1);
}
