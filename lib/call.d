/* At a syscall probe: the call's paths, of which an empty one reads "". */
inline string call_shown[string path] = path != "" ? path : "\"\"";
inline string call_first = call_shown[callpath];
inline string call_second = call_shown[callpath2];

/* Two long paths do not fit in one string, so each loses its start. */
inline string call_path_half[string path] =
	strlen(path) <= 2045 ? path : strjoin("...", substr(path, -2042));
inline string call_paths =
	!callhaspath2 ? call_first : !callhaspath ? call_second :
	strjoin(call_path_half[call_first],
	    strjoin(" -> ", call_path_half[call_second]));

/* Those, or else what its descriptor is, as an empty path may mean that. */
inline string call_object =
	callhaspath2 || callpath != "" || (callhaspath && errno == ENOENT) ?
	call_paths : callfile;
