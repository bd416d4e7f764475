package main

func Example() {
	main()
	// Output:
	// Who is allergic?
	// - Ada is allergic to penicillin.
	// - Ben is allergic to latex.
	// - The patient in room 4 is allergic to an antibiotic.
	// The agent is forbidden to erase: true
	// The owner erased 2 memories.
	// Who is allergic?
	// - Ben is allergic to latex.
	// The receipt verifies: 2 memories, for the reason subject_request.
}
