import type { Command } from 'commander';
import { addAccessCommands } from './access';
import { addDevCommands } from './dev';
import { addDoctorCommand } from './doctor';
import { newFileProgram } from './file-program';
import { addInspectionCommands } from './inspection';
import { addOperationCommands } from './operations';
import { addSimCommands } from './sim';
import { addSteeringCommands } from './steering';
import { addWorkerCommand } from './worker';

export function newProgram(): Command {
  const program = newFileProgram();
  addOperationCommands(program);
  addSteeringCommands(program);
  addInspectionCommands(program);
  addAccessCommands(program);
  addWorkerCommand(program);
  addDoctorCommand(program);
  addDevCommands(program);
  addSimCommands(program);
  return program;
}
