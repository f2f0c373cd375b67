/*
 * quoted_bodies.c
 *	  The immutable functions with a body in quotes that may use an object.
 *
 * The server records nothing of what such a body uses, so its text is searched.  A match has a constraint's rows
 * checked, which holds back its writers and fails over a forced excess, so a chance likeness of names is not enough.
 * The guard runs the body with only pg_catalog in its search path.  Any other schema is thus named in the body, or
 * in the settings of its function or of a caller.
 */
#include "postgres.h"

#include "access/htup_details.h"
#include "access/transam.h"
#include "catalog/objectaddress.h"
#include "catalog/pg_cast.h"
#include "catalog/pg_class.h"
#include "catalog/pg_depend.h"
#include "catalog/pg_language.h"
#include "catalog/pg_namespace.h"
#include "catalog/pg_operator.h"
#include "catalog/pg_proc.h"
#include "catalog/pg_type.h"
#include "lib/stringinfo.h"
#include "miscadmin.h"
#include "utils/builtins.h"
#include "utils/fmgroids.h"
#include "utils/formatting.h"
#include "utils/lsyscache.h"
#include "utils/syscache.h"

#include "tables/constraint/quoted_bodies.h"
#include "util/catalog.h"
#include "util/compat.h"

/* The ways by which a body can come by an object, or by a value of a type. */
typedef struct Routes
{
	List *schemas;
	List *functions; /* that take or return the type */
	List *types;	 /* that hold it */
} Routes;

static bool
are_in_one_word(const char *pair)
{
	return (isalnum((unsigned char) pair[0]) || pair[0] == '_') && (isalnum((unsigned char) pair[1]) || pair[1] == '_');
}

static bool
has_word(const char *text, const char *word)
{
	text = asc_tolower(text, strlen(text));
	word = asc_tolower(word, strlen(word));
	for (const char *at = strstr(text, word); at != NULL; at = strstr(at + 1, word))
		if ((at == text || !are_in_one_word(at - 1)) && !are_in_one_word(at + strlen(word) - 1))
			return true;
	return false;
}

/* Empty if it has none. */
static char *
settings_of(HeapTuple function)
{
	bool is_null;
	Datum settings = SysCacheGetAttr(PROCOID, function, Anum_pg_proc_proconfig, &is_null);

	return is_null ? "" : OidOutputFunctionCall(F_ARRAY_OUT, settings);
}

static bool
names_schema(const char *text, const List *schemas)
{
	foreach_oid (schema, schemas)
	{
		const char *name = get_namespace_name(schema);

		if (name == NULL || schema == PG_CATALOG_NAMESPACE || has_word(text, name) || strstr(text, "$user") != NULL)
			return true;
	}
	return false;
}

static bool
takes_any_type(Form_pg_proc function)
{
	for (int i = 0; i < function->pronargs; i++)
		if (get_typtype(function->proargtypes.values[i]) == TYPTYPE_PSEUDO)
			return true;
	return false;
}

/* "word" may be NULL. */
static List *
find_bodies(const char *word, const Routes *routes)
{
	List *functions = users_functions();
	List *found = NIL;
	List *with_word = NIL;
	bool is_in_a_path = false;

	foreach_ptr (HeapTupleData, function, functions)
	{
		Form_pg_proc form = (Form_pg_proc) GETSTRUCT(function);
		bool is_null;
		const char *body;
		const char *settings;

		if (form->provolatile != PROVOLATILE_IMMUTABLE || form->prolang == ClanguageId)
			continue;
		body = TextDatumGetCString(SysCacheGetAttr(PROCOID, function, Anum_pg_proc_prosrc, &is_null));
		settings = settings_of(function);
		is_in_a_path = is_in_a_path || names_schema(settings, routes->schemas);
		if (body[0] == '\0' || (word != NULL && !has_word(body, word) && !has_word(settings, word)))
			continue;
		with_word = lappend_oid(with_word, form->oid);
		if (names_schema(body, routes->schemas) || list_member_oid(routes->functions, form->oid) ||
			(routes->types != NIL && takes_any_type(form)))
			found = lappend_oid(found, form->oid);
	}
	list_free_deep(functions);
	return is_in_a_path ? with_word : found;
}

/* Nothing is locked, so the object may be gone. */
static void
add_schema_of(Routes *routes, int cache, AttrNumber column, Oid object)
{
	Oid schema = GetSysCacheOid1(cache, column, ObjectIdGetDatum(object));

	if (OidIsValid(schema))
		routes->schemas = list_append_unique_oid(routes->schemas, schema);
}

static void
add_type(Routes *routes, Oid type)
{
	check_stack_depth();
	if (!OidIsValid(type) || list_member_oid(routes->types, type))
		return;
	routes->types = lappend_oid(routes->types, type);
	add_schema_of(routes, TYPEOID, Anum_pg_type_typnamespace, type);
	foreach_ptr (HeapTupleData, tuple, type < FirstNormalObjectId ? NIL : object_dependents(TypeRelationId, type))
	{
		Form_pg_depend holder = (Form_pg_depend) GETSTRUCT(tuple);

		if (holder->classid == TypeRelationId)
			add_type(routes, holder->objid);
		else if (holder->classid == RelationRelationId && holder->objsubid > 0)
			add_type(routes, get_rel_type_id(holder->objid));
		else if (holder->classid == OperatorRelationId)
			add_schema_of(routes, OPEROID, Anum_pg_operator_oprnamespace, holder->objid);
		else if (holder->classid == ProcedureRelationId)
		{
			add_schema_of(routes, PROCOID, Anum_pg_proc_pronamespace, holder->objid);
			routes->functions = lappend_oid(routes->functions, holder->objid);
		}
	}
}

List *
quoted_bodies_naming(const char *name, Oid schema)
{
	return find_bodies(name, &(Routes){.schemas = list_make1_oid(OidIsValid(schema) ? schema : PG_CATALOG_NAMESPACE)});
}

List *
functions_with_path(const char *schema)
{
	List *functions = users_functions();
	List *found = NIL;

	foreach_ptr (HeapTupleData, function, functions)
	{
		const char *settings = settings_of(function);

		if (settings[0] != '\0' && (has_word(settings, schema) || has_word(settings, "$user")))
			found = lappend_oid(found, ((Form_pg_proc) GETSTRUCT(function))->oid);
	}
	list_free_deep(functions);
	return found;
}

List *
functions_reaching(Oid type)
{
	Routes routes = {0};

	add_type(&routes, type);
	return list_concat_unique_oid(find_bodies(NULL, &routes), routes.functions);
}

List *
quoted_bodies_with_label(const char *label, Oid type)
{
	Routes routes = {0};

	add_type(&routes, type);
	return find_bodies(label, &routes);
}

List *
quoted_bodies_casting(Oid cast)
{
	HeapTuple tuple = catalog_row_even_if_deleted(CastRelationId, CastOidIndexId, cast);
	Form_pg_cast form = tuple == NULL ? NULL : (Form_pg_cast) GETSTRUCT(tuple);

	if (form == NULL)
		return NIL;
	return quoted_bodies_with_label(NULL, form->castsource < FirstNormalObjectId ? form->casttarget : form->castsource);
}
