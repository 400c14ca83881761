/* Reports where threads run and where they sleep, as "ran|slept COUNT [ROLE] PATH; NOTES". */
report every 10 s { topic frames "frames"; }

fact ran = profile-199 { column frames = ustack(); }
fact slept = scan:::waiting { column frames = ustack(); }

finding ran of frames = fact:::ran {
	each role = frame_role(frames), function = frame_function(frames);
	column path = frame_path(frames, 2), advice = frame_advice(frames);
	column has_gil = frame_match(frames, "holds the GIL"), count = count();
	harm count;
	summary "ran {count} [{role}] {path}; {advice}";
	summary /has_gil/ "has the GIL";
	next "cpu";
}

finding slept of frames = fact:::slept {
	each role = frame_role(frames), path = frame_path(frames, 2);
	column count = count();
	harm count;
	summary "slept {count} [{role}] {path};";
	next "why";
}
