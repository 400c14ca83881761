/* At a syscall probe: the call's paths, or else what its descriptor is. */
inline string call_object =
	callpath2 == "" ? (callpath != "" ? callpath : callfile) :
	callpath == "" ? callpath2 :
	strjoin(callpath, strjoin(" -> ", callpath2));
